//! What a file says of when a service is ready, and of what happens if it exits before that.

use std::time::Duration;

use super::ports::target;
use crate::Result;
use crate::compose::reader::Node;

/// Docker's, for a check's interval and for its timeout.
const DEFAULT_PERIOD: Duration = Duration::from_secs(30);
const DEFAULT_RETRIES: u32 = 3;

/// A file's figures are for one stack on an idle machine, and tests start many at once.
const LEAST_TIME_ALLOWED: Duration = Duration::from_secs(20);

/// Each is looked at many times a second.
const MOST_MENTIONED_PORTS: usize = 4;

#[derive(Clone)]
pub(in crate::compose) struct Readiness {
    /// Whether another service waits for it to complete.
    pub(in crate::compose) is_job: bool,
    /// Whether it may be one, since nothing says that it is a server.
    pub(in crate::compose) may_complete: bool,
    pub(in crate::compose) health_check: HealthCheck,
    pub(in crate::compose) publishes_tcp: bool,
    /// The TCP ports of `ports` and `expose`.
    pub(in crate::compose) ports: Vec<u16>,
    /// Numbers in its settings that may be the port to which they move the server.
    pub(in crate::compose) mentioned_ports: Vec<u16>,
}

#[derive(Clone)]
pub(in crate::compose) struct HealthCheck {
    /// It begins with `CMD`, `CMD-SHELL` or `NONE`. If it is empty, the image's applies.
    pub(in crate::compose) test: Vec<String>,
    pub(in crate::compose) interval: Duration,
    pub(in crate::compose) timeout: Duration,
    /// How long the file gives the service to become healthy, if it has a check.
    pub(in crate::compose) time_allowed: Option<Duration>,
}

#[derive(Clone, Copy)]
pub(in crate::compose) enum Restart {
    AtMost(u32),
    Unlimited,
}

impl Readiness {
    /// `is_awaited` tells whether another service depends on it with a condition.
    pub(super) fn of(service: &Node, is_awaited: impl Fn(&'static str) -> bool) -> Self {
        let published =
            service.items_of("ports").iter().filter(|port| port.text_of("protocol") == Some("tcp"));
        let mut ports: Vec<_> = published.map(target).collect();
        let publishes_tcp = !ports.is_empty();
        // Of a range, the first stands for all.
        let exposed = service
            .items_of("expose")
            .iter()
            .filter_map(Node::text)
            .filter(|it| !it.ends_with("/udp"));
        ports.extend(exposed.filter_map(|port| port.split(['-', '/']).next()?.parse::<u16>().ok()));
        let (is_job, health_check) =
            (is_awaited("service_completed_successfully"), HealthCheck::of(service));
        let is_server = !service.items_of("ports").is_empty()
            || health_check.time_allowed.is_some()
            || is_awaited("service_healthy");
        Self {
            is_job,
            may_complete: is_job || !is_server,
            health_check,
            publishes_tcp,
            ports,
            mentioned_ports: mentioned_ports(service),
        }
    }
}

fn mentioned_ports(service: &Node) -> Vec<u16> {
    let variables =
        service.entries_of("environment").filter(|(name, _)| name.to_uppercase().contains("PORT"));
    let commands = ["healthcheck.test", "command"].into_iter().filter_map(|key| service.at(key));
    let texts = commands
        .flat_map(|it| it.items().iter().chain([it]))
        .chain(variables.map(|(_, value)| value));
    let numbers =
        texts.filter_map(Node::text).flat_map(|text| text.split(|it: char| !it.is_ascii_digit()));
    numbers
        .filter_map(|it| it.parse().ok())
        .filter(|port| *port >= 80)
        .take(MOST_MENTIONED_PORTS)
        .collect()
}

impl HealthCheck {
    fn of(service: &Node) -> Self {
        let mut test: Vec<_> = service
            .items_of("healthcheck.test")
            .iter()
            .filter_map(Node::text)
            .map(str::to_owned)
            .collect();
        if service.is_on("healthcheck.disable") {
            test = vec!["NONE".to_owned()];
        }
        let given = |key| service.get("healthcheck")?.get(key).filter(|it| !it.is_blank());
        let duration = |key| given(key).and_then(Node::duration);
        let interval = duration("interval").unwrap_or(DEFAULT_PERIOD);
        let retries = given("retries")
            .and_then(|it| u32::try_from(it.integer()?).ok())
            .unwrap_or(DEFAULT_RETRIES);
        let periods = [
            Some(interval.saturating_mul(retries.saturating_add(1))),
            duration("start_period"),
            duration("timeout"),
        ];
        let total = periods.into_iter().flatten().fold(Duration::ZERO, Duration::saturating_add);
        let time_allowed =
            test.first().is_some_and(|form| form != "NONE").then(|| total.max(LEAST_TIME_ALLOWED));
        Self {
            test,
            interval,
            timeout: duration("timeout").unwrap_or(DEFAULT_PERIOD),
            time_allowed,
        }
    }
}

impl Restart {
    pub(super) fn of(service: &Node) -> Result<Self> {
        if let Some(policy) = service.at("deploy.restart_policy") {
            let limit = policy.get("max_attempts").and_then(|it| u32::try_from(it.integer()?).ok());
            let is_off = matches!(policy.text_of("condition"), Some("none" | "no"));
            return Ok(if is_off { Self::AtMost(0) } else { Self::up_to(limit) });
        }
        let Some(restart) = service.get("restart") else { return Ok(Self::AtMost(0)) };
        let text = restart.text().unwrap_or_default();
        match (text, text.strip_prefix("on-failure:").map(str::parse)) {
            ("" | "no", _) => Ok(Self::AtMost(0)),
            ("always" | "unless-stopped" | "on-failure", _) => Ok(Self::Unlimited),
            (_, Some(Ok(limit))) => Ok(Self::up_to(Some(limit))),
            _ => Err(restart.error(
                "has an unknown value",
                "give `no`, `always`, `unless-stopped`, `on-failure` or `on-failure:3`",
            )),
        }
    }

    /// To Docker, a limit of 0 is none.
    fn up_to(limit: Option<u32>) -> Self {
        limit.filter(|limit| *limit > 0).map_or(Self::Unlimited, Self::AtMost)
    }
}
