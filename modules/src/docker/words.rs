//! The ways in which Salt's users write a container's settings, each turned into the form of the Engine API.

use anyhow::{Context as _, bail, ensure};
use brine_proto::{Map, Value, map};
use brine_sls::python;

use crate::{FromValue, Result};

pub fn text(value: Value) -> Result<Value> {
    String::from_value(value).map(Into::into)
}

pub fn flag(value: Value) -> Result<Value> {
    Ok(value.is_truthy().into())
}

pub fn integer(value: Value) -> Result<Value> {
    i64::from_value(value).map(Into::into)
}

/// A number, perhaps with `k`, `m` or `g`.
pub fn bytes(value: Value) -> Result<Value> {
    let text = String::from_value(value)?.to_lowercase();
    let text = text.trim_end_matches('b');
    let unit =
        text.chars().last().and_then(|unit| "kmg".find(unit)).map(|place| 1024f64.powi(place as i32 + 1));
    let number: f64 =
        text.trim_end_matches(['k', 'm', 'g']).parse().ok().context("expected a size such as `512M`")?;
    Ok(((number * unit.unwrap_or(1.0)) as i64).into())
}

/// A list, or text with commas between the items.
fn items(value: Value) -> Result<Vec<String>> {
    match value {
        Value::Str(text) => {
            Ok(text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect())
        }
        other => Vec::from_value(other),
    }
}

pub fn list(value: Value) -> Result<Value> {
    items(value).map(Into::into)
}

pub fn command(value: Value) -> Result<Value> {
    match value {
        Value::Str(line) => shlex::split(&line).map(Into::into).context("a quotation is not closed"),
        words => Vec::<String>::from_value(words).map(Into::into),
    }
}

/// A dictionary, or a list of dictionaries and of texts with `separator` between name and value.
fn pairs(value: Value, separator: char) -> Result<Vec<(String, Option<String>)>> {
    let entry =
        |(name, value): (Value, Value)| (python::str(&name), (!value.is_null()).then(|| python::str(&value)));
    let split = |item: String| {
        item.split_once(separator)
            .map_or((item.clone(), None), |(name, value)| (name.into(), Some(value.into())))
    };
    let listed = if value.as_str().is_some() { list(value)? } else { value };
    let mut pairs = Vec::new();
    for item in Vec::<Value>::from_value(listed)? {
        match item {
            Value::Map(entries) => pairs.extend(entries.into_iter().map(entry)),
            item => pairs.push(split(String::from_value(item)?)),
        }
    }
    Ok(pairs)
}

pub fn dictionary(value: Value) -> Result<Value> {
    Ok(pairs(value, '=')?
        .into_iter()
        .map(|(name, value)| (name, value.unwrap_or_default()))
        .collect::<Map>()
        .into())
}

pub fn tmpfs(value: Value) -> Result<Value> {
    Ok(pairs(value, ':')?
        .into_iter()
        .map(|(path, options)| (path, options.unwrap_or_default()))
        .collect::<Map>()
        .into())
}

fn joined(value: Value, separator: char) -> Result<Value> {
    let join = |(name, value): (String, Option<String>)| {
        Ok(format!("{name}{separator}{}", value.with_context(|| format!("`{name}` has no value"))?))
    };
    pairs(value, separator)?.into_iter().map(join).collect()
}

pub fn environment(value: Value) -> Result<Value> {
    joined(value, '=')
}

pub fn hosts(value: Value) -> Result<Value> {
    joined(value, ':')
}

pub fn links(value: Value) -> Result<Value> {
    Ok(pairs(value, ':')?
        .into_iter()
        .map(|(name, alias)| format!("{name}:{}", alias.as_ref().unwrap_or(&name)))
        .collect())
}

/// `HOST:CONTAINER[:MODE]`, or a dictionary of each host path's `bind` and `mode`.
pub fn binds(value: Value) -> Result<Value> {
    let Value::Map(binds) = value else { return list(value) };
    let join = |(host, bind): (Value, Value)| {
        let usual = if bind.get("ro").is_some_and(Value::is_truthy) { "ro" } else { "rw" };
        let mode = bind.get("mode").map_or(usual.to_owned(), python::str);
        format!("{}:{}:{mode}", python::str(&host), python::str(bind.get("bind").unwrap_or(&bind)))
    };
    Ok(binds.into_iter().map(join).collect())
}

pub fn set_of(names: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    names.into_iter().map(|name| (name, Map::new())).collect::<Map>().into()
}

pub fn volumes(value: Value) -> Result<Value> {
    items(value).map(set_of)
}

/// `80` or `80-85`.
fn range(text: &str) -> Result<Vec<u16>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let ports = first.parse::<u16>().ok().zip(last.parse().ok()).filter(|(first, last)| first <= last);
    ports
        .map(|(first, last)| (first..=last).collect())
        .with_context(|| format!("`{text}` is no port or range of ports"))
}

/// `80-81/udp` as `80/udp` and `81/udp`.
fn container_ports(text: &str) -> Result<Vec<String>> {
    let (ports, protocol) = text.split_once('/').unwrap_or((text, "tcp"));
    Ok(range(ports)?.into_iter().map(|port| format!("{port}/{}", protocol.to_lowercase())).collect())
}

pub fn ports(value: Value) -> Result<Value> {
    let ports: Result<Vec<_>> = items(value)?.iter().map(|text| container_ports(text)).collect();
    Ok(set_of(ports?.concat()))
}

/// `[[ADDRESS:]HOST_PORT:]PORT[/udp]`, or a dictionary of each container port's host port.
pub fn port_bindings(value: Value) -> Result<Value> {
    let join = |(port, host): (Value, Value)| {
        let host = Vec::<String>::from_value(host)?.join(":");
        anyhow::Ok(format!("{host}:{}", python::str(&port)))
    };
    let written = match value {
        Value::Map(bindings) => bindings.into_iter().map(join).collect::<Result<_>>()?,
        other => items(other)?,
    };
    let mut bindings = indexmap::IndexMap::<String, Vec<Map>>::new();
    for binding in written {
        let mut parts = binding.rsplitn(3, ':');
        let [inside, outside, address] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let inside = container_ports(inside)?;
        let outside = match outside {
            "" => vec![String::new(); inside.len()],
            ports => range(ports)?.iter().map(u16::to_string).collect(),
        };
        ensure!(inside.len() == outside.len(), "the two ranges of `{binding}` differ in length");
        for (inside, outside) in inside.into_iter().zip(outside) {
            let host = map! { "HostIp" => address.trim_matches(['[', ']']), "HostPort" => outside };
            bindings.entry(inside).or_default().push(host);
        }
    }
    Ok(bindings.into_iter().collect::<Map>().into())
}

/// `always`, `on-failure:5`, or the API's own dictionary.
pub fn restart_policy(value: Value) -> Result<Value> {
    let (name, count) = match value {
        Value::Map(policy) => {
            (policy.get("Name").map(python::str), policy.get("MaximumRetryCount").map(python::str))
        }
        // YAML reads a bare `no` as false.
        Value::Bool(false) => (None, None),
        other => pairs(other, ':')?.pop().map(|(name, count)| (Some(name), count)).unwrap_or_default(),
    };
    let count = count.map_or(Ok(0), |count| i64::from_value(count.into()))?;
    Ok(map! { "Name" => name.unwrap_or("no".to_owned()), "MaximumRetryCount" => count }.into())
}

/// `nofile=1024:2048`.
pub fn ulimits(value: Value) -> Result<Value> {
    let limit = |(name, limits): (String, Option<String>)| {
        let limits = limits.with_context(|| format!("`{name}` is written `{name}=SOFT[:HARD]`"))?;
        let (soft, hard) = limits.split_once(':').unwrap_or((&limits, &limits));
        Ok(map! { "Name" => name, "Soft" => integer(soft.into())?, "Hard" => integer(hard.into())? })
    };
    pairs(value, '=')?.into_iter().map(limit).collect()
}

/// `HOST[:CONTAINER[:PERMISSIONS]]`.
pub fn devices(value: Value) -> Result<Value> {
    let device = |text: String| {
        let parts: Vec<_> = text.split(':').collect();
        let (inside, permissions) = (*parts.get(1).unwrap_or(&parts[0]), *parts.get(2).unwrap_or(&"rwm"));
        map! { "PathOnHost" => parts[0], "PathInContainer" => inside, "CgroupPermissions" => permissions }
    };
    Ok(items(value)?.into_iter().map(device).collect())
}

/// `test`, `retries`, and `interval`, `timeout` and `start_period` in nanoseconds.
pub fn healthcheck(value: Value) -> Result<Value> {
    let mut check = Map::new();
    for (name, value) in Vec::<Map>::from_value(value)?.into_iter().flatten() {
        match (python::str(&name).to_lowercase().replace('_', "").as_str(), value) {
            ("test", Value::Str(line)) => check.insert("Test", vec!["CMD-SHELL".to_owned(), line]),
            ("test", words) => check.insert("Test", command(words)?),
            ("interval", time) => check.insert("Interval", integer(time)?),
            ("timeout", time) => check.insert("Timeout", integer(time)?),
            ("startperiod", time) => check.insert("StartPeriod", integer(time)?),
            ("retries", count) => check.insert("Retries", integer(count)?),
            (other, _) => bail!("`{other}` is no part of a health check"),
        };
    }
    Ok(check.into())
}

/// Names, or dictionaries of a name's `aliases`, `links`, `ipv4_address` and `ipv6_address`.
pub fn networks(value: Value) -> Result<Map> {
    let mut networks = Map::new();
    for item in Vec::<Value>::from_value(value)? {
        for (name, options) in item.clone().into_map().unwrap_or_else(|| map! { item => () }) {
            networks.insert(python::str(&name), endpoint(options)?);
        }
    }
    Ok(networks)
}

fn endpoint(options: Value) -> Result<Map> {
    let (mut endpoint, mut addresses) = (Map::new(), Map::new());
    for (name, value) in Vec::<Map>::from_value(options)?.into_iter().flatten() {
        match python::str(&name).as_str() {
            "aliases" => endpoint.insert("Aliases", list(value)?),
            "links" => endpoint.insert("Links", links(value)?),
            "ipv4_address" => addresses.insert("IPv4Address", text(value)?),
            "ipv6_address" => addresses.insert("IPv6Address", text(value)?),
            other => bail!("`{other}` is no setting of a network"),
        };
    }
    endpoint.extend((!addresses.is_empty()).then(|| ("IPAMConfig".into(), addresses.into())));
    Ok(endpoint)
}

#[cfg(test)]
mod tests {
    use brine_sls::yaml;

    use super::*;

    #[test]
    fn each_way_of_writing_gives_the_apis_form() {
        type Reader = fn(Value) -> Result<Value>;
        let cases: [(Reader, &str, &str); 7] = [
            (bytes, "1.5G", "1610612736"),
            (environment, "[A=b=c, {B: 1}]", "[A=b=c, B=1]"),
            (binds, "{/a: {bind: /b, ro: true}}", "['/a:/b:ro']"),
            (restart_policy, "no", "{Name: 'no', MaximumRetryCount: 0}"),
            (ulimits, "nofile=1:2", "[{Name: nofile, Soft: 1, Hard: 2}]"),
            (ports, "80-81/UDP,9", "{80/udp: {}, 81/udp: {}, 9/tcp: {}}"),
            (
                port_bindings,
                "['[::1]:8080:80', 80]",
                "{80/tcp: [{HostIp: '::1', HostPort: '8080'}, {HostIp: '', HostPort: ''}]}",
            ),
        ];
        for (read, written, expected) in cases {
            assert_eq!(read(yaml::load(written, "").unwrap()).unwrap(), yaml::load(expected, "").unwrap());
        }
        assert!(port_bindings("1-3:80".into()).is_err());
    }
}
