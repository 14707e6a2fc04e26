//! Logging in and out, for commands.

use brine_proto::net::Caller;
use brine_proto::wire::logins_server::{Logins, LoginsServer};
use brine_proto::wire::{ENROL_BYTES_MAX, Empty, LogInRequest, LogOutRequest, LoggedIn};
use tonic::{Request, Response};

use super::{Desk, guard};
use crate::Reply;
use crate::access::logins;

impl Desk {
    /// The one service of the desk that is open to strangers.
    pub fn logins(&self) -> LoginsServer<Self> {
        LoginsServer::new(self.clone()).max_decoding_message_size(ENROL_BYTES_MAX)
    }
}

fn origin<T>(request: &Request<T>) -> String {
    let remote =
        request.extensions().get::<Caller>().map(|caller| caller.address.ip().to_canonical().to_string());
    remote
        .or_else(|| Some(format!("local user {}", guard::local_user(request.extensions())?)))
        .unwrap_or_default()
}

#[tonic::async_trait]
impl Logins for Desk {
    async fn log_in(&self, request: Request<LogInRequest>) -> Reply<LoggedIn> {
        logins::log_in(&*self.node().await?, request.get_ref(), &origin(&request)).await.map(Response::new)
    }

    async fn log_out(&self, request: Request<LogOutRequest>) -> Reply<Empty> {
        logins::log_out(&*self.node().await?, &request.get_ref().token, &origin(&request)).await?;
        Ok(Response::new(Empty {}))
    }
}
