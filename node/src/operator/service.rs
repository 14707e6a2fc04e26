//! The operators' calls. The guard has checked each, but for those that it leaves to be checked further in.

use brine_proto::wire::operations_server::Operations;
use brine_proto::wire::{
    AgentList, ChangeKeysRequest, ClusterReport, ContentChanges, ContentReport, DrainRequest, Drained, Empty,
    Finalized, KeyList, KeysChanged, ListAgentsRequest, MasterName, MeshReport, PublishContentRequest,
    PublishRequest, Published, PullContentRequest, RemoveMasterRequest, Resolved, Revisions, RollBackRequest,
    RunReply, RunRequest, TREES, Targeting, Trace, TraceRequest, WatchEvent, WatchRequest,
};
use brine_proto::wire::{FollowEventsRequest, FollowedEvent, JobRef, Rollout, RolloutChange};
use brine_store::Read;
use futures_util::stream::BoxStream;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use super::{Desk, agent_list, asker, status, user};
use crate::automation::rollouts;
use crate::content::{self, Author};
use crate::events;
use crate::masters::changes;
use crate::{Reply, jobs, runners, sites, wheel};

#[tonic::async_trait]
impl Operations for Desk {
    type WatchStream = ReceiverStream<Result<WatchEvent, Status>>;

    type FollowEventsStream = BoxStream<'static, Result<FollowedEvent, Status>>;

    async fn follow_events(&self, request: Request<FollowEventsRequest>) -> Reply<Self::FollowEventsStream> {
        events::serve(self.node().await?, request.into_inner()).await.map(Response::new)
    }

    async fn await_run(&self, request: Request<JobRef>) -> Reply<RunReply> {
        let (node, jid) = (self.current_node().await?, request.get_ref().jid);
        asker(&request)?.may_follow(&node, jid).await?;
        runners::look_in(&node, jid).await.map(Response::new)
    }

    async fn get_rollout(&self, request: Request<JobRef>) -> Reply<Rollout> {
        rollouts::get(&*self.current_node().await?, request.get_ref().jid).await.map(Response::new)
    }

    async fn change_rollout(&self, request: Request<RolloutChange>) -> Reply<Empty> {
        rollouts::change(&*self.node().await?, request.into_inner()).await.map(|()| Response::new(Empty {}))
    }

    async fn resolve(&self, request: Request<Targeting>) -> Reply<Resolved> {
        let node = self.current_node().await?;
        asker(&request)?.may_preview(&node, request.get_ref()).await?;
        jobs::resolve(&node, request.get_ref()).await.map(Response::new)
    }

    async fn publish(&self, request: Request<PublishRequest>) -> Reply<Published> {
        jobs::publish_as(&self.node().await?, &asker(&request)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn watch(&self, request: Request<WatchRequest>) -> Reply<Self::WatchStream> {
        let (node, user, mut request) = (self.node().await?, asker(&request)?, request.into_inner());
        user.may_follow(&node, request.jid).await?;
        request.keep_queued |= !user.may_expire(&node, request.jid)?;
        jobs::watch(node, request).await.map(Response::new)
    }

    async fn list_keys(&self, _: Request<Empty>) -> Reply<KeyList> {
        let node = self.current_node().await?;
        crate::agents::preseed::take_in(&node).await;
        let keys = node.read(|view| view.all_keys()).await?;
        Ok(Response::new(KeyList { keys, root: node.cluster.root().0 }))
    }

    async fn change_keys(&self, request: Request<ChangeKeysRequest>) -> Reply<KeysChanged> {
        let (node, user) = (self.current_node().await?, asker(&request)?);
        let ChangeKeysRequest { request_id, changes } = request.into_inner();
        wheel::check_changes(&user, &changes)?;
        Ok(Response::new(KeysChanged { done: wheel::change_keys(&node, &user, request_id, changes).await? }))
    }

    async fn run(&self, request: Request<RunRequest>) -> Reply<RunReply> {
        runners::run_as(self.current_node().await?, &asker(&request)?, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn cluster_status(&self, _: Request<Empty>) -> Reply<ClusterReport> {
        let report = ClusterReport {
            cluster_id: self.cluster_id.clone(),
            asked: self.name.clone(),
            ..ClusterReport::default()
        };
        Ok(Response::new(match self.started() {
            Ok(node) => status::cluster(&node, report).await?,
            Err(problem) => ClusterReport { problem, ..report },
        }))
    }

    async fn finalize(&self, request: Request<Empty>) -> Reply<Finalized> {
        changes::finalize(&*self.current_node().await?, &user(&request)).await.map(Response::new)
    }

    async fn drain(&self, request: Request<DrainRequest>) -> Reply<Drained> {
        Ok(Response::new(
            changes::set_drain(&*self.node().await?, &user(&request), request.get_ref().drain).await,
        ))
    }

    async fn transfer_leader(&self, request: Request<MasterName>) -> Reply<MasterName> {
        let node = self.current_node().await?;
        changes::transfer_leader(&node, &user(&request), &request.get_ref().name).await.map(Response::new)
    }

    async fn remove_master(&self, request: Request<RemoveMasterRequest>) -> Reply<MasterName> {
        changes::remove(&*self.current_node().await?, &user(&request), request.into_inner())
            .await
            .map(Response::new)
    }

    async fn list_agents(&self, request: Request<ListAgentsRequest>) -> Reply<AgentList> {
        let (node, with_grains) = (self.current_node().await?, request.get_ref().with_grains);
        let (lister, everyone) = (node.clone(), sites::roll::everyone(&node).await?);
        let agents = node.read(move |view| agent_list::list(&lister, &view, &everyone, with_grains)).await?;
        Ok(Response::new(AgentList { agents }))
    }

    async fn mesh_status(&self, _: Request<Empty>) -> Reply<MeshReport> {
        sites::report(&self.current_node().await?).await.map(Response::new)
    }

    async fn trace(&self, request: Request<TraceRequest>) -> Reply<Trace> {
        sites::trace(&self.current_node().await?, user(&request), &request.get_ref().agent)
            .await
            .map(Response::new)
    }

    async fn content_status(&self, _: Request<Empty>) -> Reply<ContentReport> {
        let (node, mut current) = (self.current_node().await?, Vec::new());
        for tree in TREES {
            content::glance(&node, tree).await?;
            current.extend(node.view().current_revision(tree)?);
        }
        Ok(Response::new(ContentReport { current, masters: status::masters(&node) }))
    }

    async fn content_log(&self, _: Request<Empty>) -> Reply<Revisions> {
        let (view, mut revisions) = (self.current_node().await?.view(), Vec::new());
        for tree in TREES {
            revisions.extend(view.revisions(tree)?);
        }
        revisions.sort_by_key(|revision| std::cmp::Reverse((revision.time, revision.number)));
        Ok(Response::new(Revisions { revisions }))
    }

    async fn publish_content(&self, request: Request<PublishContentRequest>) -> Reply<ContentChanges> {
        let (node, mut changes) = (self.current_node().await?, Vec::new());
        for tree in request.get_ref().trees() {
            let request_id = [&request.get_ref().request_id[..], &[tree as u8]].concat().into();
            let author = Author { request_id, user: user(&request), note: String::new() };
            changes.push(content::publish(&node, tree, author, request.get_ref().force).await?);
        }
        Ok(Response::new(ContentChanges { changes }))
    }

    async fn pull_content(&self, request: Request<PullContentRequest>) -> Reply<ContentChanges> {
        let (node, trees) = (self.current_node().await?, Vec::from_iter(request.get_ref().trees()));
        // In a task of its own, so that an operator who hangs up leaves no folder half pulled.
        let pulls = tokio::spawn(async move {
            let mut changes = Vec::new();
            for tree in trees {
                changes.push(content::pull(&node, tree).await?);
            }
            Ok(Response::new(ContentChanges { changes }))
        });
        pulls.await.map_err(std::io::Error::from)?
    }

    async fn roll_back_content(&self, request: Request<RollBackRequest>) -> Reply<ContentChanges> {
        let (user, request) = (user(&request), request.into_inner());
        let author = Author { request_id: request.request_id.clone(), user, note: String::new() };
        let change =
            content::roll_back(&self.current_node().await?, request.tree(), request.number, author).await?;
        Ok(Response::new(ContentChanges { changes: vec![change] }))
    }
}
