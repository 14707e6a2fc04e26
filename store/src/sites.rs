//! Reading what the state holds about other sites.

use std::io;
use std::ops::ControlFlow;

use brine_proto::wire::{
    Child, Facts, Key, KeyState, Notice, Order, Parent, Post, Receipt, Route, SignedProfile, Whereabouts,
};
use prost::Message;

use crate::slots::{self, Slot, sites as at};
use crate::{Read, View};

pub trait ReadSites: Read {
    fn site_key(&self, name: &str) -> io::Result<Option<Key>> {
        Ok(self.key(KeyState::Accepted, name)?.filter(|key| key.site))
    }

    fn own_profile(&self) -> io::Result<Option<SignedProfile>> {
        self.get(&at::own_profile())
    }

    fn posts(&self) -> io::Result<Vec<Post>> {
        self.records(&at::posts())
    }

    fn parents(&self) -> io::Result<Vec<Parent>> {
        self.records(&at::parents())
    }

    fn child(&self, name: &str) -> io::Result<Child> {
        Ok(self.get(&at::children().id(name))?.unwrap_or_default())
    }

    /// The children whose keys are accepted.
    fn child_names(&self) -> io::Result<Vec<String>> {
        Ok(self.scan(&at::children())?.into_iter().map(|(suffix, _)| slots::id_in(&suffix)).collect())
    }

    /// Sorted by site, then child. It has routes that [`ReadSites::routes_to`] leaves out.
    fn all_routes(&self) -> io::Result<Vec<Route>> {
        self.records(&at::routes())
    }

    /// A parent that the site has left may still show its old profile. That is no route.
    fn routes_to(&self, site: &str) -> io::Result<Vec<Route>> {
        let mut routes = self.records(&at::routes().id(site))?;
        let newest = routes.iter().max_by_key(|route| route.version).map(|route| route.parents.clone());
        let parents = newest.unwrap_or_default();
        routes.retain(|route| {
            route.child == site || route.parents.iter().all(|parent| parents.contains(parent))
        });
        Ok(routes)
    }

    fn whereabouts(&self, child: &str, name: &str) -> io::Result<Option<Whereabouts>> {
        self.get(&at::whereabouts(child).id(name))
    }

    /// A site's agents as a child lists them, sorted by id.
    fn agents_of(&self, child: &str, site: &str) -> io::Result<Vec<(String, Whereabouts)>> {
        let agents = self.scan(&at::whereabouts(child).site(site))?;
        Ok(agents.into_iter().map(|(suffix, agent)| (slots::id_in(&suffix), agent)).collect())
    }

    fn remote_facts(&self, child: &str, name: &str) -> io::Result<Option<Facts>> {
        self.get(&at::facts(child).id(name))
    }

    fn notices_waiting(&self, parent: u64) -> io::Result<u64> {
        Ok(self.get(&at::notice_counts().number(parent))?.unwrap_or_default())
    }

    /// The tags of the parents for which notices wait.
    fn parents_owed(&self) -> io::Result<Vec<u64>> {
        let counts = self.scan(&at::notice_counts())?.into_iter().filter(|(_, count)| *count > 0);
        Ok(counts.map(|(suffix, _)| slots::number_in(&suffix)).collect())
    }

    /// When a job that passes between sites was published, by this site's clock.
    fn birth_of(&self, passage: &[u8]) -> io::Result<u64> {
        Ok(self.get(&at::receipt(passage))?.unwrap_or_default().born)
    }

    fn passage_of(&self, jid: u64) -> io::Result<Option<bytes::Bytes>> {
        self.get(&at::passage(jid))
    }
}

impl<R: Read + ?Sized> ReadSites for R {}

impl View {
    /// Up to `count` entries of the outbox to a child, from the first whose number is past `after`.
    pub fn orders(&self, child: &str, after: u64, count: usize) -> io::Result<Vec<(u64, Order)>> {
        self.outbox(at::orders(child), after, count)
    }

    pub fn notices(&self, parent: u64, after: u64, count: usize) -> io::Result<Vec<(u64, Notice)>> {
        self.outbox(at::notices(parent), after, count)
    }

    /// Up to `count` agents that a child has listed, from the first whose name is past `after`.
    pub fn holdings(&self, child: &str, after: &str, count: usize) -> io::Result<Vec<(String, Whereabouts)>> {
        let page = self.page(&at::whereabouts(child), &[after.as_bytes(), &[1]].concat(), count)?;
        Ok(page.into_iter().map(|(suffix, agent)| (slots::id_in(&suffix), agent)).collect())
    }

    /// Up to `count` receipts of jobs that have left the cache, the first to lapse first.
    pub fn old_receipts(&self, count: usize) -> io::Result<Vec<Receipt>> {
        Ok(self.page(&at::old_receipts(), &[], count)?.into_iter().map(|(_, receipt)| receipt).collect())
    }

    fn outbox<T: Message + Default>(
        &self,
        of: Slot<T>,
        after: u64,
        count: usize,
    ) -> io::Result<Vec<(u64, T)>> {
        let page = self.page(&of, &after.saturating_add(1).to_be_bytes(), count)?;
        Ok(page.into_iter().map(|(suffix, entry)| (slots::number_in(&suffix), entry)).collect())
    }

    fn page<T: Message + Default>(
        &self,
        of: &Slot<T>,
        from: &[u8],
        count: usize,
    ) -> io::Result<Vec<(Vec<u8>, T)>> {
        let mut page = Vec::new();
        self.visit_from(&of.key, from, |suffix, value| {
            page.push((suffix.to_vec(), T::decode(value)?));
            Ok(if page.len() < count { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(page)
    }
}
