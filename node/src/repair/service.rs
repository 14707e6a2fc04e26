//! The calls of `repair.proto`, from operators and from other masters.

use std::sync::Arc;

use brine_proto::Jid;
use brine_proto::wire::custody::Change;
use brine_proto::wire::inspections_server::Inspections;
use brine_proto::wire::repairs_server::Repairs;
use brine_proto::wire::{
    AddTokenRequest, AuditQuery, AuditRecord, AuditRecords, BodyChunk, Clock, Empty, Findings,
    InspectRequest, Inspection, JoinToken, JoinTokens, RevokeTokenRequest, RootRotated, RotateRootRequest,
    RotateSecretRequest, SaltExport, SaltExportRequest, SaltImport, Verification,
};
use brine_sls::python::fnmatch;
use brine_store::Read;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use super::{backup, diagnosis, rotation, verification};
use crate::Reply;
use crate::agents::stock::migration;
use crate::node::{Node, unexpected_outcome};
use crate::operator::{Desk, user};

const PATTERN_BYTES_MAX: usize = 1024;

#[tonic::async_trait]
impl Repairs for Desk {
    type BackupStream = ReceiverStream<Result<BodyChunk, Status>>;

    async fn rotate_root(&self, request: Request<RotateRootRequest>) -> Reply<RootRotated> {
        let (node, user) = (self.current_node().await?, user(&request));
        rotation::rotate_root(&node, &user, request.into_inner()).await.map(Response::new)
    }

    async fn rotate_secret(&self, request: Request<RotateSecretRequest>) -> Reply<Empty> {
        let (node, user) = (self.current_node().await?, user(&request));
        let RotateSecretRequest { request_id, secret } = request.into_inner();
        if secret.is_empty() || node.cluster.config().secret.is_none() {
            return Err(Status::failed_precondition(
                "there is no secret to rotate; set `cluster_secret`, and restart the master",
            ));
        }
        node.change_custody(&user, request_id, Change::SetSecret(secret)).await?;
        Ok(Response::new(Empty {}))
    }

    async fn add_token(&self, request: Request<AddTokenRequest>) -> Reply<JoinToken> {
        let (node, user) = (self.current_node().await?, user(&request));
        let AddTokenRequest { request_id, public_key, pattern, lifetime_us, uses } = request.into_inner();
        if !(1..=PATTERN_BYTES_MAX).contains(&pattern.len()) {
            return Err(Status::invalid_argument(format!(
                "the glob for ids takes 1 to {PATTERN_BYTES_MAX} bytes"
            )));
        }
        let token = JoinToken { public_key, pattern, expires: lifetime_us, uses, ..JoinToken::default() };
        let name = token.name();
        node.change_custody(&user, request_id, Change::AddToken(token)).await?;
        node.barrier().await?;
        node.view().token(&name)?.map(Response::new).ok_or_else(unexpected_outcome)
    }

    async fn list_tokens(&self, _: Request<Empty>) -> Reply<JoinTokens> {
        let mut tokens = self.current_node().await?.read(|view| view.tokens()).await?;
        tokens.sort_by_key(|token| token.created);
        Ok(Response::new(JoinTokens { tokens }))
    }

    async fn revoke_token(&self, request: Request<RevokeTokenRequest>) -> Reply<Empty> {
        let (node, user) = (self.current_node().await?, user(&request));
        let RevokeTokenRequest { request_id, name } = request.into_inner();
        node.change_custody(&user, request_id, Change::RevokeToken(name)).await?;
        Ok(Response::new(Empty {}))
    }

    async fn read_audit(&self, request: Request<AuditQuery>) -> Reply<AuditRecords> {
        let (node, query) = (self.current_node().await?, request.into_inner());
        node.require_level(2).await?;
        let records =
            node.read(move |view| view.audit(query.limit as usize, |record| is_wanted(&query, record)));
        Ok(Response::new(AuditRecords { records: records.await? }))
    }

    async fn backup(&self, request: Request<Empty>) -> Reply<Self::BackupStream> {
        backup::stream(self.current_node().await?, &user(&request)).await.map(Response::new)
    }

    async fn verify(&self, _: Request<Empty>) -> Reply<Verification> {
        verification::verify(&self.current_node().await?).await.map(Response::new)
    }

    async fn import_salt(&self, request: Request<SaltImport>) -> Reply<Empty> {
        let (node, user) = (self.current_node().await?, user(&request));
        migration::import(&node, user, request.into_inner()).await.map(|()| Response::new(Empty {}))
    }

    async fn export_salt(&self, request: Request<SaltExportRequest>) -> Reply<SaltExport> {
        let (node, user) = (self.current_node().await?, user(&request));
        migration::export(&node, &user, request.get_ref().with_private_key).await.map(Response::new)
    }

    async fn diagnose(&self, _: Request<Empty>) -> Reply<Findings> {
        Ok(Response::new(diagnosis::of_running(self.node().await).await))
    }
}

/// An event is also found by its first word.
fn is_wanted(query: &AuditQuery, record: &AuditRecord) -> bool {
    let fits = |glob: &str, text: &str| glob.is_empty() || fnmatch(glob, text);
    record.time >= query.since
        && fits(&query.user, &record.user)
        && fits(&query.subject, &record.subject)
        && (fits(&query.event, &record.event) || record.event.split('.').next() == Some(&query.event))
}

pub struct Inspector(pub Arc<Node>);

#[tonic::async_trait]
impl Inspections for Inspector {
    async fn inspect(&self, request: Request<InspectRequest>) -> Reply<Inspection> {
        let InspectRequest { target, checkpoint } = request.into_inner();
        if target != self.0.cluster.me().id {
            return Err(Status::unavailable("another master is at that address now"));
        }
        Ok(Response::new(verification::inspect(&self.0, Some(checkpoint)).await))
    }

    async fn read_clock(&self, _: Request<Empty>) -> Reply<Clock> {
        Ok(Response::new(Clock { time: Jid::now().0 }))
    }
}
