//! The rules of `.dockerignore`.

use regex_lite::{Regex, escape};

const WILDCARDS: [char; 4] = ['*', '?', '[', '\\'];

#[derive(Default)]
pub(super) struct Rules(Vec<Rule>);

struct Rule {
    pattern: String,
    regex: Regex,
    is_exception: bool,
}

/// What the rules say of a path. The default is that of the context's root.
#[derive(Default)]
pub(super) struct Verdict {
    pub(super) is_excluded: bool,
    /// Rule by rule, whether it has matched the path or a directory above it.
    matched: Vec<bool>,
}

impl Rules {
    /// Fails with the line that is no pattern.
    pub(super) fn parse(text: &str) -> Result<Self, &str> {
        let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
        let lines = lines.filter(|line| !line.starts_with('#'));
        let lines = lines.map(str::trim).filter(|line| !line.is_empty());
        lines.map(|line| Rule::parse(line).ok_or(line)).collect::<Result<_, _>>().map(Self)
    }

    /// The last rule that matches decides. As in Docker, one that could change nothing is not
    /// tried, and so does not count for what is below the path either.
    pub(super) fn judge(&self, path: &str, parent: &Verdict) -> Verdict {
        let mut verdict = Verdict::default();
        for (index, rule) in self.0.iter().enumerate() {
            let matches = parent.matched.get(index) == Some(&true)
                || rule.is_exception == verdict.is_excluded && rule.regex.is_match(path);
            if matches {
                verdict.is_excluded = !rule.is_exception;
            }
            verdict.matched.push(matches);
        }
        verdict
    }

    /// Whether an exception may bring back something in an excluded directory.
    pub(super) fn reach_into(&self, directory: &str) -> bool {
        let inside = format!("{directory}/");
        self.0.iter().filter(|rule| rule.is_exception).any(|Rule { pattern, .. }| {
            let literal = pattern.split(WILDCARDS).next().unwrap_or_default();
            let is_deep = pattern.contains("**")
                || pattern.contains('[')
                || pattern.matches('/').count() >= inside.matches('/').count();
            is_deep && (literal.starts_with(&inside) || inside.starts_with(literal))
        })
    }
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let exception = line.strip_prefix('!').map(str::trim);
        let pattern = clean(Some(exception.unwrap_or(line)).filter(|it| !it.is_empty())?);
        let regex = Regex::new(&format!("(?s)^{}$", translate(&pattern)?)).ok()?;
        Some(Self { pattern, regex, is_exception: exception.is_some() })
    }
}

/// Without `.`, `..` and needless slashes. One that climbs out of the context matches nothing.
fn clean(pattern: &str) -> String {
    let mut names = Vec::new();
    for name in pattern.split(std::path::is_separator) {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            ".." if pattern.starts_with('/') => {}
            name => names.push(name),
        }
    }
    names.join("/")
}

fn translate(pattern: &str) -> Option<String> {
    // To Docker, `**.log` is any path that ends so, while elsewhere `**` is whole directories.
    if let Some(suffix) = pattern.strip_prefix("**")
        && !suffix.starts_with('/')
        && !suffix.contains(WILDCARDS)
    {
        return Some(format!(".*{}", escape(suffix)));
    }
    let literal = |character: char| format!("\\x{{{:x}}}", u32::from(character));
    let (mut regex, mut characters, mut in_class) =
        (String::new(), pattern.chars().peekable(), false);
    while let Some(character) = characters.next() {
        regex += &match character {
            '\\' => literal(characters.next()?),
            ']' | '^' | '-' if in_class => {
                in_class = character != ']';
                character.to_string()
            }
            _ if in_class => literal(character),
            '[' => {
                in_class = true;
                character.to_string()
            }
            '*' if characters.next_if_eq(&'*').is_some() => {
                characters.next_if_eq(&'/');
                if characters.peek().is_some() { "(?:.*/)?" } else { ".*" }.to_owned()
            }
            '*' => "[^/]*".to_owned(),
            '?' => "[^/]".to_owned(),
            _ => literal(character),
        };
    }
    (!in_class).then_some(regex)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excludes(rules: &Rules, path: &str) -> bool {
        let ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
        ends.fold(Verdict::default(), |parent, end| rules.judge(&path[..end], &parent)).is_excluded
    }

    #[test]
    fn a_line_that_is_no_pattern_is_named() {
        for line in ["!", "a[", "[z-a]"] {
            assert_eq!(Rules::parse(&format!("fine\n{line}\n")).err(), Some(line));
        }
    }

    #[test]
    fn no_directory_is_skipped_that_holds_a_kept_path() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut path = |names: &[&str]| {
            let names: Vec<_> =
                (0..random.usize(1..4)).map(|_| *random.choice(names).unwrap()).collect();
            names.join("/")
        };
        let mut brought_back = 0;
        for _ in 0..1000 {
            let [first, exception, last] =
                [(); 3].map(|()| path(&["a", "b", "*", "**", "a*", "?"]));
            let rules = Rules::parse(&format!("{first}\n!{exception}\n{last}/b")).unwrap();
            let [directory, rest] = [(); 2].map(|()| path(&["a", "b", "ab"]));
            if excludes(&rules, &directory) && !excludes(&rules, &format!("{directory}/{rest}")) {
                brought_back += 1;
                assert!(rules.reach_into(&directory), "{first} !{exception} {directory}/{rest}");
            }
        }
        assert!(brought_back > 20);
        assert!(!Rules::parse("*\n!*.md\n!src/**").unwrap().reach_into("target"));
    }
}
