//! A lower site's request for acceptance. Its key is its root, and is listed among the agents' keys.

use std::sync::Arc;
use std::time::Duration;

use brine_proto::net::Rank;
use brine_proto::wire::site_enrolment_server::SiteEnrolment;
use brine_proto::wire::{EnrolRequest, EnrolSiteReply, EnrolSiteRequest, Key, KeyState};
use tokio::time::{Instant, timeout_at};
use tonic::{Request, Response, Status};

use super::enrolment::{WAIT_MAX, key_of, list, policy};
use super::{Agent, caller};
use crate::Reply;
use crate::node::Node;
use crate::sites::{self, Site};

pub struct Service(pub Arc<Node>);

#[tonic::async_trait]
impl SiteEnrolment for Service {
    async fn enrol_site(&self, request: Request<EnrolSiteRequest>) -> Reply<EnrolSiteReply> {
        let (node, caller, asked) = (&self.0, caller(&request)?, request.get_ref());
        let is_the_callers = |site: &Site| caller.peer.lineage_as(Rank::Master) == Some(&site.lineage);
        let site = asked.profile.clone().and_then(Site::check).filter(is_the_callers);
        let site = site
            .ok_or_else(|| Status::permission_denied("the profile is not signed by the caller's root key"))?;
        let applicant = Agent {
            id: site
                .name
                .parse()
                .map_err(|_| Status::invalid_argument("the site's name is not fit to be an id"))?,
            public_key: site.lineage.current().0,
            address: caller.address.ip().to_canonical().to_string(),
        };
        let (mail, deadline) = (
            node.hub.subscribe(&site.name),
            Instant::now() + WAIT_MAX.min(Duration::from_millis(asked.wait_ms.into())),
        );
        node.barrier().await?;
        node.require_level(sites::LEVEL).await?;
        if let Some(welcome) = sites::welcome(node, &site).await? {
            return Ok(Response::new(welcome));
        }
        let key = key_of(&applicant, policy(node, &applicant, &EnrolRequest::default()).await?);
        let state = list(node, &applicant, Key { site: true, ..key }).await?;
        node.barrier().await?;
        loop {
            if let Some(welcome) = sites::welcome(node, &site).await? {
                return Ok(Response::new(welcome));
            }
            if timeout_at(deadline, mail.next()).await.is_err() {
                // An accepted key may have been deleted again meanwhile.
                let state = if state == KeyState::Accepted { KeyState::Pending } else { state };
                return Ok(Response::new(EnrolSiteReply {
                    state: state.into(),
                    ..EnrolSiteReply::default()
                }));
            }
        }
    }
}
