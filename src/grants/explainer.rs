//! Guesses from a server's own errors what its sandbox has refused. The kernel tells only the server, which passes that
//! on in its log or in a result.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use memchr::memmem::Finder;

use super::policy::{Grants, Policy};
use super::refusal::Refusal;

/// What "Permission denied" and "not permitted" have in common.
const DENIED_PART: &str = "ermi";
const DENIED: [&str; 2] = ["ermission denied", "peration not permitted"];
/// How Node says that no name server can be asked, which is so where there is no proxy.
const NO_RESOLVER: &str = "EAI_AGAIN ";
const WRITING: [&str; 6] = ["mkdir", "rename", "unlink", "writ", "creat", "remov"];
/// A longer output is content, and searching it would slow calls.
const MAX_SEARCHED: usize = 16 << 10;

pub struct Explainer {
    grants: Grants,
    own_folder: PathBuf,
    finders: [Finder<'static>; 2],
    told: BTreeSet<Refusal>,
}

impl Explainer {
    pub fn new(policy: &Policy) -> Self {
        Self {
            grants: policy.grants.clone(),
            own_folder: policy.folder.clone(),
            finders: [DENIED_PART, NO_RESOLVER].map(Finder::new),
            told: BTreeSet::new(),
        }
    }

    /// A line for each refusal that `output` is the first to tell of.
    pub fn explain(&mut self, output: &[u8]) -> Vec<String> {
        if output.len() > MAX_SEARCHED || self.finders.iter().all(|finder| finder.find(output).is_none()) {
            return Vec::new();
        }
        // A result is JSON, which escapes the lines and the quotes of an error.
        let text = String::from_utf8_lossy(output).replace("\\n", "\n").replace("\\\"", "'");
        let mut lines = Vec::new();
        for line in text.lines() {
            let Some((subject, refusal)) = self.path_in(line).or_else(|| host_in(line)) else { continue };
            if !self.grants.allows(&refusal)
                && self.told.len() < Refusal::MAX_TOLD
                && self.told.insert(refusal.clone())
            {
                lines.push(refusal.line(&format!("has probably refused {subject}")));
            }
        }
        lines
    }

    fn path_in<'a>(&self, line: &'a str) -> Option<(&'a str, Refusal)> {
        let (before, after) = DENIED.iter().find_map(|words| line.split_once(words))?;
        let path = paths(after).next().or_else(|| paths(before).last())?;
        if Path::new(path).starts_with(&self.own_folder) {
            return None;
        }
        let read = Refusal::Read(path.into());
        let words = line.replace(path, "").to_lowercase();
        if !self.grants.allows(&read) && !WRITING.iter().any(|word| words.contains(word)) {
            return Some((path, read));
        }
        // A file is made, and usually replaced, through its folder.
        let is_granted = self.grants.allows(&Refusal::Write(path.into()));
        let folder = Path::new(path).parent()?.to_str()?;
        (!is_granted).then(|| (path, Refusal::Write(folder.into())))
    }
}

fn host_in(line: &str) -> Option<(&str, Refusal)> {
    let name = line.split_once(NO_RESOLVER)?.1.split([' ', '"', '\'', ',']).next()?;
    Some((name, Refusal::Host(name.parse().ok()?)))
}

/// The absolute paths in `text`. One in quotes may have spaces.
fn paths(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('/').filter_map(|(start, _)| {
        let ends: &[char] = match text[..start].chars().next_back() {
            Some('\'' | '`') => &['\'', '`', '"'],
            Some('"') => &['"', ':'],
            None | Some(' ' | '(') => &[' ', ':', ')', '"', ','],
            Some(_) => return None,
        };
        text[start..].split(ends).next().filter(|path| path.len() > 1 && !path.contains(char::is_control))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_errors_of_usual_runtimes_name_the_missing_grant_once() {
        let grants = Grants { read: vec!["/notes".into()], write: vec!["/work".into()], ..Grants::default() };
        let policy = Policy {
            grants,
            folder: "/own".into(),
            state_dir: "/s".into(),
            user_home: "/h".into(),
            max_abi: None,
        };
        let mut explainer = Explainer::new(&policy);
        for (error, flag) in [
            ("Error: EACCES: permission denied, open '/h/my file'", "--allow-read '/h/my file'"),
            ("Error: EACCES: permission denied, open '/h/my file'", ""),
            ("PermissionError: [Errno 13] Permission denied: '/h/.env'", "--allow-read /h/.env"),
            ("cat: /h/a: Permission denied", "--allow-read /h/a"),
            ("open /h/b: operation not permitted", "--allow-read /h/b"),
            (r#"{"text":"a /b\nopen \"/h/c\": Permission denied"}"#, "--allow-read /h/c"),
            ("EACCES: permission denied, mkdir '/h/new/d'", "--allow-write /h/new"),
            ("EACCES: permission denied, open '/notes/e'", "--allow-write /notes"),
            ("permission denied, open '/h/$(reboot)'", "--allow-read '/h/$(reboot)'"),
            ("getaddrinfo EAI_AGAIN api.example.org", "--allow-net api.example.org"),
            ("permission denied, open '/work/f'", ""),
            ("permission denied, open '/own/home/g'", ""),
            ("https://example.org/a: permission denied", ""),
        ] {
            let lines = explainer.explain(error.as_bytes()).join("\n");
            assert_eq!(String::from_iter(Refusal::all_in(&lines).map(|it| it.flag())), flag, "{error}");
        }
    }
}
