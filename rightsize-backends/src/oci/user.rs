//! Turns `user[:group]` into ids, by the guest's `/etc/passwd` and `/etc/group`.

use crate::{Failure, Result};

#[derive(Debug, PartialEq)]
pub(crate) struct User {
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    pub(crate) groups: Vec<u32>,
    pub(crate) home: String,
}

impl User {
    /// For a thread whose root is the guest's.
    #[cfg(feature = "native")]
    pub(crate) fn find(name: &str) -> Result<Self> {
        let [passwd, group] = ["/etc/passwd", "/etc/group"].map(std::fs::read);
        let [passwd, group] = [passwd, group].map(Result::unwrap_or_default);
        Self::resolve(name, &String::from_utf8_lossy(&passwd), &String::from_utf8_lossy(&group))
    }

    pub(crate) fn resolve(name: &str, passwd: &str, group_file: &str) -> Result<Self> {
        let (user, group) = name.split_once(':').unwrap_or((name, ""));
        let user = if user.is_empty() { "0" } else { user };
        let account = find(passwd, user);
        let field = |index: usize| account.as_ref().and_then(|fields| fields.get(index).copied());
        let uid = number(field(2).unwrap_or(user)).ok_or_else(|| unknown("user", user))?;
        let home = field(5).filter(|home| !home.is_empty()).unwrap_or("/").to_owned();
        if !group.is_empty() {
            let gid = number(find(group_file, group).map_or(group, |fields| fields[2]));
            let gid = gid.ok_or_else(|| unknown("group", group))?;
            return Ok(Self { uid, gid, groups: vec![gid], home });
        }
        let gid = field(3).and_then(number).unwrap_or(0);
        let memberships = group_file.lines().filter_map(|line| {
            let (rest, members) = line.trim().rsplit_once(':')?;
            members.split(',').find(|member| Some(*member) == field(0))?;
            number(rest.rsplit_once(':')?.1).filter(|other| *other != gid)
        });
        Ok(Self { uid, gid, groups: [gid].into_iter().chain(memberships).collect(), home })
    }
}

/// The fields of the first line with this name or id.
fn find<'a>(table: &'a str, key: &str) -> Option<Vec<&'a str>> {
    let column = if number(key).is_some() { 2 } else { 0 };
    let mut lines = table.lines().map(|line| line.trim().split(':').collect::<Vec<_>>());
    lines.find(|fields| fields.len() > 2 && fields[column] == key)
}

/// The kernel takes the largest id for "leave as it is".
fn number(text: &str) -> Option<u32> {
    text.parse().ok().filter(|id| *id != u32::MAX)
}

fn unknown(kind: &str, name: &str) -> Failure {
    Failure::other(format!("the image has no {kind} `{name}`"))
        .with_hint("use a name that the image has, or a number")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(name: &str) -> Result<(u32, u32, Vec<u32>, String)> {
        let passwd = "root:x:0:0::/root:/bin/sh\r\n\nbroken\napp:x:70:71::/srv:/bin/sh\n";
        let groups = "root:x:0:\nwheel:x:10:root,app\napp:x:71:app\napps:x:72:apple\n";
        User::resolve(name, passwd, groups).map(|user| (user.uid, user.gid, user.groups, user.home))
    }

    #[test]
    fn follows_dockers_rules() {
        assert_eq!(resolve("").unwrap(), (0, 0, vec![0, 10], "/root".into()));
        assert_eq!(resolve("app").unwrap(), (70, 71, vec![71, 10], "/srv".into()));
        assert_eq!(resolve("70").unwrap(), resolve("app").unwrap());
        assert_eq!(resolve("app:wheel").unwrap(), (70, 10, vec![10], "/srv".into()));
        assert_eq!(resolve("5").unwrap(), (5, 0, vec![0], "/".into()));
        assert_eq!(resolve("5:6").unwrap(), (5, 6, vec![6], "/".into()));
    }

    #[test]
    fn refuses_unknown_names_and_ids_that_would_stay_root() {
        for name in ["nobody", "broken", "app:staff", "-1", "4294967295", "0:4294967295"] {
            assert!(resolve(name).is_err(), "{name}");
        }
    }
}
