//! The `cache`, `mine` and `pillar` runners: what the masters know of this site's agents.

use brine_modules::fleet::MineQuery;
use brine_modules::{Arguments, PillarQuery};
use brine_proto::wire::command::Action;
use brine_proto::wire::{MineUpdate, Targeting, Tree};
use brine_proto::{Args, Map, Return, Value, map};
use brine_store::{ReadMine, View};
use futures_util::{StreamExt, TryStreamExt, stream};
use tonic::Status;

use super::{Context, Entry, Runner, Timeouts, runner};
use crate::{content, mine, pillar};

pub(super) const RUNNERS: &[Entry] = &[
    runner::<Grains>(&["cache.grains"]),
    runner::<Pillars>(&["cache.pillar"]),
    runner::<Mines>(&["cache.mine"]),
    runner::<ClearMine>(&["cache.clear_mine", "cache.clear_all"]),
    runner::<ClearMineFunction>(&["cache.clear_mine_func"]),
    runner::<NothingStale>(&["cache.clear_grains", "cache.clear_pillar"]),
    runner::<MineGet>(&["mine.get"]),
    runner::<MineRefresh>(&["mine.update"]),
    runner::<ShowPillar<false>>(&["pillar.show_pillar"]),
    runner::<ShowPillar<true>>(&["pillar.show_top"]),
    runner::<NoPillarCache>(&["pillar.clear_pillar_cache"]),
];

/// One runner leaves most of the pillar pool to the agents.
const COMPILES_AT_ONCE: usize = pillar::COMPILES_MAX / 4;

#[derive(Arguments)]
struct Chosen {
    /// The agents. With none, nothing is chosen.
    tgt: Option<Value>,
    /// The kind of target.
    #[arg(default = "glob", alias = "expr_form")]
    tgt_type: String,
}

impl Chosen {
    async fn ids(&self, context: &Context) -> Result<Vec<String>, Status> {
        match &self.tgt {
            Some(target) => mine::own_agents(&context.node, &self.tgt_type, target).await,
            None => Ok(Vec::new()),
        }
    }

    async fn each(
        &self,
        context: &Context,
        read: fn(&View, &str) -> std::io::Result<Map>,
    ) -> Result<Return, Status> {
        let ids = self.ids(context).await?;
        let read =
            move |view| ids.iter().map(|id| Ok((id, read(&view, id)?))).collect::<std::io::Result<Map>>();
        Ok(Return::ok(context.node.read(read).await?))
    }

    async fn update_mines(&self, context: &Context, update: MineUpdate) -> Result<Return, Status> {
        let agents = self.ids(context).await?;
        if !agents.is_empty() {
            context.node.act(Action::UpdateMine(MineUpdate { agents, ..update })).await?;
        }
        Ok(Return::ok(self.tgt.is_some()))
    }
}

/// The grains that agents last sent.
#[derive(Arguments)]
struct Grains {
    #[arg(flatten)]
    chosen: Chosen,
}

impl Runner for Grains {
    async fn run(self, context: Context) -> Result<Return, Status> {
        self.chosen.each(&context, mine::grains_of).await
    }
}

/// Agents' pillar, compiled now from the grains that they last sent.
#[derive(Arguments)]
struct Pillars {
    #[arg(flatten)]
    chosen: Chosen,
}

impl Runner for Pillars {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let node = &context.node;
        content::prepare(node, Tree::Pillar).await?;
        let compile = |id: String| async move {
            let compiled = pillar::current(node, &id, mine::grains_of(&node.view(), &id)?).await?;
            Ok::<_, Status>((id, compiled))
        };
        let compiled = stream::iter(self.chosen.ids(&context).await?).map(compile).buffered(COMPILES_AT_ONCE);
        Ok(Return::ok(Map::from_iter(compiled.try_collect::<Vec<_>>().await?)))
    }
}

/// All that agents have in the mine, whatever its `allow_tgt`.
#[derive(Arguments)]
struct Mines {
    #[arg(flatten)]
    chosen: Chosen,
}

impl Runner for Mines {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let read = |view: &View, id: &str| {
            let entries = view.mine_of(id)?.into_iter();
            entries
                .map(|(name, entry)| Ok((name, Value::decode(&entry).map_err(std::io::Error::other)?)))
                .collect()
        };
        self.chosen.each(&context, read).await
    }
}

/// Empties the mine of agents.
#[derive(Arguments)]
struct ClearMine {
    #[arg(flatten)]
    chosen: Chosen,
}

impl Runner for ClearMine {
    async fn run(self, context: Context) -> Result<Return, Status> {
        self.chosen.update_mines(&context, MineUpdate { clear: true, ..MineUpdate::default() }).await
    }
}

/// Takes one function out of the mine of agents.
#[derive(Arguments)]
struct ClearMineFunction {
    #[arg(flatten)]
    chosen: Chosen,
    /// The function.
    clear_mine_func_flag: String,
}

impl Runner for ClearMineFunction {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let forget = vec![self.clear_mine_func_flag];
        self.chosen.update_mines(&context, MineUpdate { forget, ..MineUpdate::default() }).await
    }
}

/// Has no effect: agents send their grains whenever they change, and masters keep no pillar.
#[derive(Arguments)]
struct NothingStale {
    #[arg(flatten)]
    chosen: Chosen,
}

impl Runner for NothingStale {
    async fn run(self, _: Context) -> Result<Return, Status> {
        Ok(Return::ok(self.chosen.tgt.is_some()))
    }
}

/// Has no effect: masters keep no pillar.
#[derive(Arguments)]
#[arguments(lenient)]
struct NoPillarCache {
    /// The agents.
    _minion: Option<Value>,
}

impl Runner for NoPillarCache {
    async fn run(self, _: Context) -> Result<Return, Status> {
        Ok(Return::ok(true))
    }
}

/// The kept result of a function, by agent. As in Salt, results with an `allow_tgt` are left out.
#[derive(Arguments)]
struct MineGet {
    /// The agents.
    tgt: Value,
    /// A name. A list, or names with commas between, gives a dictionary by name.
    fun: Value,
    /// The kind of target.
    #[arg(default = "glob", alias = "expr_form")]
    tgt_type: String,
}

impl Runner for MineGet {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let query = MineQuery { target: self.tgt, target_type: self.tgt_type, functions: self.fun };
        mine::read(&context.node, None, &query).await.map(Return::ok)
    }
}

/// Runs `mine.update` on agents.
#[derive(Arguments)]
struct MineRefresh {
    /// The agents.
    tgt: Value,
    /// The kind of target.
    #[arg(default = "glob")]
    tgt_type: String,
    /// Forget what was kept before.
    #[arg(default)]
    clear: bool,
    /// Functions to call instead of the configured ones.
    mine_functions: Option<Value>,
}

impl Runner for MineRefresh {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let named = map! { "clear" => self.clear, "mine_functions" => self.mine_functions };
        let (targeting, args) =
            (Targeting::new(&self.tgt_type, &self.tgt), Args { positional: Vec::new(), named });
        super::salt::execute(&context, targeting, "mine.update".to_owned(), &args, &Timeouts::default()).await
    }
}

/// An agent's pillar, or with `show_top` the pillar top files merged into one. The agent need not exist.
#[derive(Arguments)]
struct PillarOf {
    /// The agent's id.
    #[arg(default = "*")]
    minion: String,
    /// The environment that states would run in.
    saltenv: Option<String>,
    /// The one environment that pillar comes from.
    pillarenv: Option<String>,
    /// Grains that replace those that it last sent.
    #[arg(extra)]
    grains: Map,
}

struct ShowPillar<const ONLY_TOP: bool>(PillarOf);

impl<const ONLY_TOP: bool> Arguments for ShowPillar<ONLY_TOP> {
    const SIGNATURE: brine_modules::arguments::Signature = PillarOf::SIGNATURE;

    fn bind(given: &mut brine_modules::arguments::Given) -> crate::Result<Self> {
        PillarOf::bind(given).map(Self)
    }
}

impl<const ONLY_TOP: bool> Runner for ShowPillar<ONLY_TOP> {
    async fn run(self, context: Context) -> Result<Return, Status> {
        let (node, PillarOf { minion, saltenv, pillarenv, grains: given }) = (&context.node, self.0);
        content::prepare(node, Tree::Pillar).await?;
        let mut grains = mine::grains_of(&node.view(), &minion)?;
        grains.entry("fqdn".into()).or_insert_with(|| minion.as_str().into());
        grains.extend(given);
        let query = PillarQuery { grains, saltenv, pillarenv, ..PillarQuery::default() };
        let work = if ONLY_TOP { brine_sls::pillar::merged_top } else { brine_sls::pillar::for_agent };
        pillar::in_pool(node, &minion, || Ok(query), &content::current_pins(node)?, work)
            .await
            .map(Return::ok)
    }
}
