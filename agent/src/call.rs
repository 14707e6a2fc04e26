//! `salt-call` against the cluster: the function runs here, with the cluster's files and pillar.

use std::sync::Arc;

use anyhow::Result;
use brine_modules::{Job, Machine};
use brine_proto::wire::{RecordRequest, request_id};
use brine_proto::{Return, Settings};

use crate::client::Client;
use crate::link::Link;
use crate::remote::Remote;
use crate::runner::ending_within;

pub fn call(settings: Settings, job: Job) -> Result<Return> {
    let grains = brine_modules::grains::gather(&settings)?;
    let link = Arc::new(Link::new(settings, &grains)?);
    let client = Arc::new(Client::new(link.clone(), crate::seconds(link.options.auth_timeout)));
    let record = RecordRequest {
        request_id: request_id(),
        user: job.user.clone(),
        function: job.function.clone(),
        args: job.args.encode(),
        ..RecordRequest::default()
    };
    crate::runtime()?.block_on(async {
        // As in Salt, nothing runs unless the key is accepted.
        client.call(|_| async { Ok(()) }).await?;
        let upstream = Arc::new(Remote::new(client.clone(), 0, None, Arc::default()));
        let machine = Machine { settings: link.settings.clone(), grains: Arc::new(grains), upstream };
        let result = tokio::task::spawn_blocking(move || brine_modules::run(&machine, &job)).await?;
        let ending = ending_within(result.clone(), link.options.max_return_bytes, "`max_return_bytes`");
        if let Err(error) = client.enter_in_job_cache(record, ending).await {
            tracing::warn!("this call is not in the job cache: {error}");
        }
        Ok(result)
    })
}
