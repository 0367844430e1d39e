//! Takes out of an observation what differs between any two containers.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

/// What varies in servers' logs, and what stands for it.
const PATTERNS: [(&str, &str); 6] = [
    (r"(\d{4}-\d\d-\d\d|\d\d [A-Z][a-z]{2} \d{4})[ T]\d\d:\d\d:\d\d(\.\d+)?", "<time>"),
    (r"\b\d+\.\d+ s\b", "<duration>"),
    (r"\[\d+\]|\(PID \d+\)", "[<pid>]"),
    (r"^\d+(:[A-Z] )", "<pid>$1"),
    (r"pid=\d+", "pid=<pid>"),
    // `pg_ctl` prints dots while it waits, amid the server's lines.
    (r"^(waiting for server to [a-z ]+)?\.+", ""),
];

/// With the texts that are particular to one container, and what stands for each.
pub(crate) struct Normaliser(Vec<(String, &'static str)>);

impl Normaliser {
    pub(crate) fn new(particulars: impl IntoIterator<Item = (String, &'static str)>) -> Self {
        let mut particulars: Vec<_> =
            particulars.into_iter().filter(|it| !it.0.is_empty()).collect();
        // A host name may be the start of an id.
        particulars.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
        Self(particulars)
    }

    pub(crate) fn value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(map) => map.into_iter().map(|(key, it)| (key, self.value(it))).collect(),
            other => other,
        }
    }

    fn text(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (found, by)| text.replace(found, by))
    }
}

/// Lines of output, without what varies in them. In a variable or a path the same text would count.
pub(crate) fn log<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    static COMPILED: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
        PATTERNS.map(|(pattern, by)| (Regex::new(pattern).expect("it is valid"), by))
    });
    let replace = |line: String, (regex, by): &(Regex, &str)| regex.replace_all(&line, *by).into();
    lines.into_iter().map(|line| COMPILED.iter().fold(line.to_owned(), replace)).collect()
}

/// Whether a label is a library's own, or the run's.
pub(crate) fn is_bookkeeping(label: &str) -> bool {
    ["dev.rightsize.", "org.testcontainers", "com.docker.compose."]
        .iter()
        .any(|prefix| label.starts_with(prefix))
}

/// Each mount point of a `/proc/PID/mounts` with `ro` or `rw`, without those that every container
/// has and those that bring start-time files.
pub(crate) fn mounts<'a>(table: &'a str, start_files: &[&str]) -> BTreeMap<&'a str, &'a str> {
    const EVERYWHERE: [&str; 6] =
        ["/dev", "/proc", "/sys", "/etc/hostname", "/etc/hosts", "/etc/resolv.conf"];
    let mount = |line: &'a str| {
        let mut fields = line.split(' ');
        Some((fields.nth(1)?, fields.nth(1)?.get(..2)?))
    };
    let is_scored = |(path, _): &(&str, _)| {
        !EVERYWHERE.iter().chain(start_files).any(|other| Path::new(path).starts_with(other))
    };
    table.lines().filter_map(mount).filter(is_scored).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn two_containers_differ_in_nothing_that_is_only_particular_to_them() {
        let mut rng = fastrand::Rng::with_seed(9);
        let mut observe = || {
            let (id, port) = (format!("{:032x}", rng.u128(..)), rng.u16(32768..));
            let (pid, second) = (rng.u32(1..9999), rng.u8(10..60));
            let raw = json!({
                "HOSTNAME": id[..12],
                "lines": log([
                    &*format!("2026-01-02 03:04:{second}.{pid} UTC [{pid}] took 0.{pid} s"),
                    &*format!("{pid}:M 02 Jan 2026 03:04:{second}.1 {id} on :{port}, pid={pid}"),
                ]),
            });
            let particulars =
                [(id[..12].to_owned(), "<host>"), (id, "<id>"), (format!(":{port},"), ":<port>,")];
            Normaliser::new(particulars).value(raw)
        };
        let lines =
            ["<time> UTC [<pid>] took <duration>", "<pid>:M <time> <id> on :<port>, pid=<pid>"];
        for _ in 0..500 {
            assert_eq!(observe(), json!({ "HOSTNAME": "<host>", "lines": lines }));
        }
    }

    #[test]
    fn order_and_ordinary_numbers_stay() {
        let raw = json!(["b", "a", "", "port 5432", "15.4", 7, "../up", "[10]", "1.5 s"]);
        assert_eq!(Normaliser::new([(String::new(), "<id>")]).value(raw.clone()), raw);
    }

    #[test]
    fn a_start_time_file_is_no_mount() {
        let table = "overlay / overlay rw,relatime 0 0\nproc /proc/sys proc ro 0 0\n\
                     /dev/vda /app/tool ext4 ro,relatime 0 0\n/dev/vda /devices ext4 ro 0 0\n";
        assert_eq!(mounts(table, &["/app/tool"]), [("/", "rw"), ("/devices", "ro")].into());
    }
}
