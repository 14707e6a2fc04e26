//! One command of a request, which Salt calls a lowstate chunk: its fields, its user and its client.

use brine_proto::call::split_named;
use brine_proto::wire::LogInRequest;
use brine_proto::{Args, Map, Value};
use brine_sls::{python, yaml};
use tonic::Status;

use super::exchange::{Answer, Exchange, Failure};
use super::{jobs, on_master};
use crate::access::{User, listed, logins};
use crate::node::Node;

pub const CLIENTS: [&str; 8] =
    ["local", "local_async", "local_batch", "local_subset", "runner", "runner_async", "wheel", "wheel_async"];

/// Each field is taken out as it is read. Those of a form are all text.
pub struct Command(pub Map);

impl Command {
    pub fn all_in(exchange: &Exchange) -> Answer<Vec<Self>> {
        let data = exchange.data()?;
        let commands = listed(&data).iter().map(|command| command.as_map().cloned().map(Self));
        let commands = commands.collect::<Option<Vec<_>>>().filter(|_| !data.is_null());
        commands.ok_or_else(|| Failure::bad("Lowstates must be a list of dictionaries"))
    }

    pub fn first_in(exchange: &Exchange) -> Answer<Self> {
        Self::all_in(exchange)?.into_iter().next().ok_or_else(|| Failure::bad("the body is an empty list"))
    }

    pub fn take(&mut self, name: &str) -> Option<Value> {
        self.0.remove(name).filter(|value| !value.is_null())
    }

    pub fn required(&mut self, name: &str) -> Answer<Value> {
        self.take(name).ok_or_else(|| Failure::bad(format!("`{name}` is missing")))
    }

    pub fn text(&mut self, name: &str) -> Option<String> {
        self.take(name).as_ref().map(python::str)
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.text(name).is_some_and(|word| yaml::argument(&word).is_truthy())
    }

    pub fn number(&mut self, name: &str) -> Answer<Option<f64>> {
        let read = |text: String| text.parse().ok().filter(|number| (0.0..=1e9).contains(number));
        let wrong = || Failure::bad(format!("`{name}` must be a number, zero or more"));
        self.text(name).map(|text| read(text).ok_or_else(wrong)).transpose()
    }

    pub fn function(&mut self) -> Answer<String> {
        match self.required("fun")? {
            Value::Str(function) => Ok(function),
            _ => Err(Failure::bad("`fun` must be the name of one function; send a command for each")),
        }
    }

    /// `arg` and `kwarg`. Text in `arg` that is `name=value` counts as named.
    pub fn args(&mut self) -> Answer<Args> {
        let mut args = Args::from_list(listed(&self.take("arg").unwrap_or_default()).to_vec());
        args.positional.retain(|given| {
            let Some((name, text)) = given.as_str().and_then(split_named) else { return true };
            args.named.insert(name, yaml::argument(text));
            false
        });
        let named = self.take("kwarg").map_or(Some(Map::new()), Value::into_map);
        args.named.extend(named.ok_or_else(|| Failure::bad("`kwarg` must be a dictionary"))?);
        args.named.remove("__kwarg__");
        Ok(args)
    }

    pub fn credentials(&mut self, exchange: &Exchange) -> Answer<LogInRequest> {
        let lifetime_seconds = self.number("token_expire")?.map(|seconds| seconds as u64);
        let [eauth, username, password] =
            ["eauth", "username", "password"].map(|name| self.text(name).unwrap_or_default());
        if !exchange.options.admits_user(&username, exchange.address) {
            return Err(
                Status::unauthenticated("`api_acl` does not let this user in from this address").into()
            );
        }
        Ok(LogInRequest { eauth, username, password, lifetime_seconds })
    }

    /// The user whose token or password is in the command itself.
    pub async fn own_user(&mut self, exchange: &Exchange) -> Answer<User> {
        let node = &exchange.node;
        if let Some(token) = self.text("token") {
            return Ok(logins::user(node, &token).await?);
        }
        if !self.0.contains_key("eauth") {
            return Err(Status::unauthenticated("No authentication credentials given").into());
        }
        let login =
            logins::authenticate(node, &self.credentials(exchange)?, &exchange.address.to_string()).await?;
        Ok(User::logged_in(&node.settings, &login))
    }

    /// Gives one result, or for `local_batch` one for each agent.
    pub async fn run(mut self, exchange: &Exchange, user: User) -> Answer<Vec<Value>> {
        let (node, client) = (exchange.node.clone(), self.text("client").unwrap_or_default());
        check_client(&node, &client)?;
        self.0.retain(|name, _| !matches!(name.as_str(), Some("eauth" | "password" | "token" | "username")));
        // In a task of its own, so that a client that hangs up leaves nothing half done.
        let running = tokio::spawn(async move {
            match client.as_str() {
                "runner" | "runner_async" => {
                    on_master::runner(node, user, self, client == "runner").await.map(|one| vec![one])
                }
                "wheel" | "wheel_async" => {
                    on_master::wheel(node, user, self, client == "wheel").await.map(|one| vec![one])
                }
                _ => jobs::run(node, user, self, &client).await,
            }
        });
        running.await.map_err(std::io::Error::from)?
    }
}

pub fn check_client(node: &Node, client: &str) -> Answer<()> {
    if !CLIENTS.contains(&client) {
        return Err(Failure::bad(format!(
            "Invalid client specified: '{client}'; the clients are {}",
            CLIENTS.join(", ")
        )));
    }
    if !node
        .settings
        .get("netapi_enable_clients")
        .is_some_and(|enabled| listed(enabled).contains(&client.into()))
    {
        return Err(Failure::bad(format!(
            "Client disabled: '{client}'. List it in the masters' `netapi_enable_clients`."
        )));
    }
    Ok(())
}
