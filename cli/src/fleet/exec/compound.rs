//! `salt '*' f1,f2 a , b`: several functions in turn, with one combined return.

use std::collections::BTreeMap;

use anyhow::Result;
use brine_proto::{Map, Return, Value, map};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::fleet::job::{Call, Job, Outcome, Outcomes, Publisher};

/// Each function's words. A separator ends them as a word of its own or, failing that, inside one.
pub fn split_arguments<'a>(
    words: &'a [String],
    separator: &str,
    functions: usize,
) -> Result<Vec<Vec<&'a str>>, String> {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    if functions == 1 {
        return Ok(vec![words]);
    }
    let mut groups: Vec<_> = words.split(|word| *word == separator).map(<[_]>::to_vec).collect();
    if groups.len() != functions {
        groups = vec![Vec::new()];
        for (index, part) in words.iter().flat_map(|word| word.split(separator).enumerate()) {
            groups.extend((index > 0).then(Vec::new));
            groups.last_mut().into_iter().filter(|_| !part.is_empty()).for_each(|group| group.push(part));
        }
    }
    if groups.len() == functions {
        return Ok(groups);
    }
    Err(format!(
        "{functions} functions need {} `{separator}` between their arguments, even where they take none",
        functions - 1
    ))
}

/// Follows `job`, which runs the first of `calls`, and runs the rest on the agents that return.
pub fn follow(publisher: &Publisher, calls: &[Call], job: Job) -> Outcomes {
    let first = publisher.follow(job);
    if calls.len() == 1 {
        return first;
    }
    let combined = combine(publisher.clone(), calls.to_vec(), first);
    stream::once(combined).map_ok(|outcomes| stream::iter(outcomes).map(Ok)).try_flatten().boxed()
}

async fn combine(publisher: Publisher, calls: Vec<Call>, first: Outcomes) -> Result<Vec<Outcome>> {
    let mut combined: BTreeMap<String, Outcome> = BTreeMap::new();
    let mut step: Vec<Outcome> = first.try_collect().await?;
    for (index, call) in calls.iter().enumerate() {
        if index > 0 {
            let answering = combined.values().filter(|outcome| outcome.result.is_ok());
            step = publisher.run_on(call, answering.map(|outcome| outcome.agent.clone()).collect()).await?;
        }
        for mut outcome in step.drain(..) {
            let earlier = combined.remove(&outcome.agent).and_then(|earlier| earlier.result.ok());
            outcome.result = outcome.result.map(|returned| add(earlier, &call.function, returned));
            combined.insert(outcome.agent.clone(), outcome);
        }
    }
    Ok(combined.into_values().collect())
}

fn add(earlier: Option<Return>, function: &str, returned: Return) -> Return {
    let Return { value, retcode, .. } = earlier.unwrap_or_else(|| Return::ok(Map::new()));
    let mut values = value.into_map().unwrap_or_default();
    values.extend(map! { function => returned.value });
    let retcode = if retcode == 0 { returned.retcode } else { retcode.max(returned.retcode) };
    Return { value: Value::Map(values), retcode, success: retcode == 0, outputter: None }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(line: &str, functions: usize) -> Result<String, String> {
        let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        split_arguments(&words, ",", functions).map(|groups| format!("{groups:?}"))
    }

    #[test]
    fn a_lone_separator_wins_over_those_inside_words() {
        assert_eq!(split("a,b , c", 2).unwrap(), r#"[["a,b"], ["c"]]"#);
        assert_eq!(split("a,,b c", 3).unwrap(), r#"[["a"], [], ["b", "c"]]"#);
        assert_eq!(split("a , b", 1).unwrap(), r#"[["a", ",", "b"]]"#);
        assert!(split("a b", 2).unwrap_err().contains("need 1 `,`"));
    }
}
