//! Changing the controller's plan of moves, and following it.

use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use klamm_metadata::requests::{PlanChange, PlanRequest, PlanResponse};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::client::Client;
use crate::failure::check_told;
use crate::output::remark;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Where no bar can be drawn, a line is printed at most once in this many polls.
const POLLS_PER_LINE: usize = 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Moving replicas")]
pub struct Pace {
    /// The most that each broker copies per second; 0 is no limit
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(i64).range(0..))]
    throttle: Option<i64>,

    /// How many partitions move at once [default: 20]
    #[arg(long, value_name = "COUNT")]
    max_moves: Option<i32>,

    /// Return once the moves are planned. They go on without this command in any case.
    #[arg(long)]
    no_wait: bool,
}

impl Pace {
    pub const AT_ONCE: Pace = Pace { throttle: None, max_moves: None, no_wait: true };

    pub fn waits(&self) -> bool {
        !self.no_wait
    }

    pub async fn carry_out(&self, client: &Client, change: PlanChange) -> Result<PlanResponse> {
        let request = PlanRequest { change, max_moves: self.max_moves, bytes_per_second: self.throttle };
        let mut plan = client.retrying(async || ask(client, &request).await).await?;
        let style = ProgressStyle::with_template("{bar:30} {wide_msg}")?;
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        let (mut polls, mut said) = (0, String::new());
        while !plan.finished && self.waits() {
            let words = in_words(&plan);
            bar.set_length(total(&plan).unsigned_abs().into());
            bar.set_position(plan.done.unsigned_abs().into());
            bar.set_message(words.clone());
            if bar.is_hidden() && polls % POLLS_PER_LINE == 0 && words != said {
                remark(&words);
                said = words;
            }
            polls += 1;
            sleep(POLL_INTERVAL).await;
            plan = client.retrying(async || ask(client, &PlanRequest::default()).await).await?;
        }
        Ok(plan)
    }
}

pub async fn ask(client: &Client, request: &PlanRequest) -> Result<PlanResponse> {
    let mut plan = client.call_any(request).await?;
    check_told(plan.error_code, plan.error_message.take()).map(|()| plan)
}

fn total(plan: &PlanResponse) -> i32 {
    plan.done.saturating_add(plan.running).saturating_add(plan.waiting)
}

pub fn in_words(plan: &PlanResponse) -> String {
    let progress = format!("{} of {} partitions moved, {} moving", plan.done, total(plan), plan.running);
    match &plan.blocker {
        _ if plan.finished => "Nothing is left to move.".into(),
        Some(blocker) => format!("{progress}; {blocker}."),
        None => format!("{progress}."),
    }
}

pub fn as_json(plan: &PlanResponse) -> Value {
    json!({
        "finished": plan.finished,
        "done": plan.done,
        "running": plan.running,
        "waiting": plan.waiting,
        "blocker": plan.blocker,
        "draining": plan.draining.iter().map(|broker| broker.id.0).collect::<Value>(),
    })
}
