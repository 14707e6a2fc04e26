//! Turning the words of a command line into a function's typed arguments.

use brine_proto::call::split_named;
use brine_proto::{Args, Jid, Value};

use crate::yaml;

/// `name=value` is a named argument. Values are typed as YAML, but for those named in `kept_as_text`.
pub fn parse(words: &[impl AsRef<str>], kept_as_text: &[String]) -> Args {
    let mut args = Args::default();
    for word in words.iter().map(AsRef::as_ref) {
        match split_named(word) {
            Some((name, text)) if kept_as_text.iter().any(|kept| kept.trim() == name) => {
                _ = args.named.insert(name, text)
            }
            Some((name, text)) => _ = args.named.insert(name, yaml::argument(text)),
            None if word.len() == 20 && word.parse::<Jid>().is_ok() => args.positional.push(word.into()),
            None => args.positional.push(yaml::argument(word)),
        }
    }
    args
}

/// The same for a list in which only some are words. The others keep their types.
pub fn parse_mixed(values: Vec<Value>) -> Args {
    let mut args = Args::default();
    for value in values {
        let one = value.as_str().map_or_else(|| Args::from_list([value.clone()]), |word| parse(&[word], &[]));
        args.positional.extend(one.positional);
        args.named.extend(one.named);
    }
    args
}

#[cfg(test)]
mod tests {
    use brine_proto::map;

    use super::*;

    #[test]
    fn named_arguments_are_told_from_text_with_an_equals_sign() {
        let args = parse(
            &["x==1", "A=1\necho $A", "20260131093000123456", "n=5", "v=1.10", "größe=[1]"],
            &["v".to_owned()],
        );
        assert_eq!(Value::List(args.positional), vec!["x==1", "A=1\necho $A", "20260131093000123456"].into());
        assert_eq!(args.named, map! { "n" => 5, "v" => "1.10", "größe" => vec![1] });
    }
}
