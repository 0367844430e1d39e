use crate::{Error, Result};

/// An absolute path of a container, without `.`, `..` or doubled slashes.
pub(crate) fn guest_path(path: &str) -> Result<String> {
    if !path.starts_with('/') || path.contains('\0') {
        let problem = format!("`{}` is not an absolute path in the container", path.escape_debug());
        return Err(Error::invalid(problem, "start it with `/`"));
    }
    let mut components = Vec::new();
    for component in path.split('/') {
        match component {
            "" | "." => {}
            ".." => drop(components.pop()),
            name => components.push(name),
        }
    }
    Ok(format!("/{}", components.join("/")))
}

/// Whether `path` is `directory` or lies below it. Both come from [`guest_path`].
pub(crate) fn is_within(path: &str, directory: &str) -> bool {
    let rest = path.strip_prefix(directory.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// An engine's copies go to the directories under these mounts, which the guest never sees.
pub(crate) fn is_in_the_kernel(path: &str) -> bool {
    ["/dev", "/proc", "/sys"].iter().any(|mount| is_within(path, mount))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_normalised_path_is_absolute_plain_and_stable() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let parts = ["/", "/", "/", ".", "..", "a", "b.", " "];
            let tail: String = (0..rng.usize(..12)).map(|_| rng.choice(parts).unwrap()).collect();
            let path = guest_path(&format!("/{tail}")).unwrap();
            let odd = |part| matches!(part, "" | "." | "..");
            assert!(path == "/" || !path[1..].split('/').any(odd), "{tail} gave {path}");
            assert_eq!(guest_path(&path).unwrap(), path);
            assert!(is_within(&path, "/"));
        }
    }

    #[test]
    fn a_longer_name_is_not_within_a_shorter_one() {
        assert!(is_within("/data/x", "/data") && !is_within("/database", "/data"));
    }
}
