//! The door to the operators' services: it finds out who calls, before any message is read.

use std::convert::Infallible;
use std::task::{Context, Poll};

use brine_proto::Args;
use brine_proto::net::{Caller, Rank};
use brine_proto::wire::{TOKEN_HEADER, USER_HEADER};
use nix::unistd::{self, Uid};
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service, http};
use tonic::metadata::MetadataMap;
use tonic::server::NamedService;
use tonic::transport::server::UdsConnectInfo;
use tonic::{Request, Status};

use super::Desk;
use crate::access::Form::{Runner, Wheel};
use crate::access::{self, Form, User, logins};
use crate::node::blocking;

/// The methods whose check depends on their message, and so is made further in.
const CHECKED_FURTHER_IN: &[&str] = &[
    "Operations/AwaitRun",
    "Operations/ChangeKeys",
    "Operations/Publish",
    "Operations/Resolve",
    "Operations/Run",
    "Operations/Watch",
];

const STATUS: &str = "Operations/ClusterStatus";

/// The name under which a rule grants each method. One that is in neither table is root's alone.
const GRANTED_AS: &[(&str, Form, &str)] = &[
    (STATUS, Runner, "cluster.status"),
    ("Operations/ContentLog", Runner, "content.log"),
    ("Operations/ContentStatus", Runner, "content.status"),
    ("Operations/FollowEvents", Runner, "state.event"),
    ("Operations/GetRollout", Runner, "rollout.list"),
    ("Operations/ListAgents", Runner, "manage.agents"),
    ("Operations/MeshStatus", Runner, "mesh.status"),
    ("Operations/Trace", Runner, "mesh.trace"),
    ("Repairs/Diagnose", Runner, "cluster.diagnose"),
    ("Repairs/ReadAudit", Runner, "audit.read"),
    ("Operations/Drain", Wheel, "masters.drain"),
    ("Operations/Finalize", Wheel, "masters.finalize"),
    ("Operations/RemoveMaster", Wheel, "masters.remove"),
    ("Operations/TransferLeader", Wheel, "masters.transfer"),
    ("Repairs/Verify", Wheel, "masters.verify"),
    ("Operations/ListKeys", Wheel, "key.list_all"),
    ("Operations/PublishContent", Wheel, "revisions.publish"),
    ("Operations/PullContent", Wheel, "revisions.pull"),
    ("Operations/RollBackContent", Wheel, "revisions.rollback"),
    ("Repairs/AddToken", Wheel, "join_tokens.create"),
    ("Repairs/ListTokens", Wheel, "join_tokens.list"),
    ("Repairs/RevokeToken", Wheel, "join_tokens.revoke"),
];

#[derive(Clone)]
pub struct Guarded<S> {
    desk: Desk,
    service: S,
}

/// Who makes a call that has passed the guard.
pub fn asker<T>(request: &Request<T>) -> Result<User, Status> {
    request.extensions().get().cloned().ok_or_else(|| Status::unauthenticated("the call has no user"))
}

/// The same user's name.
pub fn user<T>(request: &Request<T>) -> String {
    asker(request).map(|user| user.name).unwrap_or_default()
}

impl Desk {
    pub fn guard<S>(&self, service: S) -> Guarded<S> {
        Guarded { desk: self.clone(), service }
    }

    async fn admit(&self, head: &http::request::Parts) -> Result<User, Status> {
        let method = head.uri.path().trim_start_matches("/brine.v1.");
        let user = self.identify(head, method).await?;
        user.must_have_rules()?;
        match GRANTED_AS.iter().find(|(listed, ..)| *listed == method) {
            Some((_, form, function)) => user.may_call(*form, function, &Args::default())?,
            None if CHECKED_FURTHER_IN.contains(&method) => {}
            None => user.must_be_trusted("do this, which is only for root on a master")?,
        }
        if let Some(caller) = head.extensions.get::<Caller>() {
            caller.admit();
        }
        Ok(user)
    }

    async fn identify(&self, head: &http::request::Parts, method: &str) -> Result<User, Status> {
        let headers = MetadataMap::from_headers(head.headers.clone());
        let header =
            |name| Some(String::from_utf8_lossy(&headers.get_bin(name)?.to_bytes().ok()?).into_owned());
        if let Some(token) = header(TOKEN_HEADER) {
            let node = self.node().await?;
            return if method == STATUS {
                logins::onlooker(&node, &token).await
            } else {
                logins::user(&node, &token).await
            };
        }
        match (head.extensions.get::<Caller>(), local_user(&head.extensions)) {
            (Some(caller), _)
                if self.node().await?.cluster.identity().judge(&caller.peer, Rank::Operator).is_ok() => {}
            (_, Some(uid)) if uid.is_root() || uid == Uid::effective() => {}
            (_, Some(uid)) => {
                let account = blocking(move || Ok(unistd::User::from_uid(uid)?)).await?;
                return Ok(User::local(
                    &self.settings,
                    &account.map_or(uid.to_string(), |account| account.name),
                ));
            }
            _ => {
                return Err(Status::permission_denied(
                    "this needs an operator's certificate, or a login; see `brine login`",
                ));
            }
        }
        // Only those who may do everything are taken at their word about their name.
        let name = header(USER_HEADER).unwrap_or_default();
        let limits_sudo =
            ["sudo_acl", "publisher_acl"].iter().all(|setting| access::is_on(&self.settings, setting));
        Ok(match name.strip_prefix("sudo_").filter(|_| limits_sudo) {
            Some(own) => User::local(&self.settings, own),
            None => User::trusted(name),
        })
    }
}

/// Who is at the other end of the local socket, if the call came that way.
pub(super) fn local_user(extensions: &http::Extensions) -> Option<Uid> {
    Some(Uid::from_raw(extensions.get::<UdsConnectInfo>()?.peer_cred?.uid()))
}

impl<S: NamedService> NamedService for Guarded<S> {
    const NAME: &'static str = S::NAME;
}

impl<S> Service<http::Request<Body>> for Guarded<S>
where
    S: Service<http::Request<Body>, Response = http::Response<Body>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
{
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    /// Generated services are always ready.
    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let (Self { desk, mut service }, (mut head, body)) = (self.clone(), request.into_parts());
        Box::pin(async move {
            match desk.admit(&head).await {
                Ok(user) => head.extensions.insert(user),
                Err(refusal) => return Ok(refusal.into_http()),
            };
            service.call(http::Request::from_parts(head, body)).await
        })
    }
}
