//! Guesses from an unfinished last line whether a program waits for input. For a shell on another machine,
//! that line is the only evidence.

/// Whether the line looks like the prompt of a shell or of another interpreter.
pub fn is_prompt(line: &str) -> bool {
    let is_percentage =
        line.trim_end().strip_suffix('%').is_some_and(|rest| rest.ends_with(char::is_numeric));
    line.ends_with(' ') && line.trim_end().ends_with(['$', '#', '%', '>', '❯', '»', 'λ']) && !is_percentage
}

/// Whether the line looks like a shell's prompt. A prompt that ends in `>` is taken for another
/// interpreter's.
pub fn is_shell_prompt(line: &str) -> bool {
    is_prompt(line) && !line.ends_with("> ")
}

pub fn is_question(line: &str) -> bool {
    const PHRASES: [&str; 8] =
        ["y/n", "yes/no", "press enter", "press return", "any key", "(end)", "--more--", "(pdb)"];
    let line = line.trim_end().to_lowercase();
    let ends_in_brackets = line.ends_with([']', ')'])
        && line.rsplit_once(['[', '(']).is_some_and(|(before, _)| before.ends_with(' '));
    let offers_default = ends_in_brackets && (line.contains(": ") || line.contains("? "));
    line.ends_with([':', '?']) || offers_default || PHRASES.iter().any(|phrase| line.contains(phrase))
}

pub fn asks_for_secret(line: &str) -> bool {
    const WORDS: [&str; 7] = ["password", "passphrase", "passcode", "pin", "token", "secret", "otp"];
    let mut words = line.split(|c: char| !c.is_alphabetic());
    line.trim_end().ends_with(':')
        && words.any(|word| WORDS.iter().any(|secret| word.eq_ignore_ascii_case(secret)))
}

/// If the line is a yes-or-no question, the answers that it takes for yes and for no.
pub fn yes_and_no(line: &str) -> Option<[&'static str; 2]> {
    let line = line.to_lowercase();
    let offers = |choices: &str| ["(", "["].iter().any(|bracket| line.contains(&[bracket, choices].concat()));
    if line.trim_end().ends_with(char::is_alphanumeric) {
        // It has been answered.
        None
    } else if offers("yes/no") {
        Some(["yes", "no"])
    } else {
        (offers("y/n") || offers("y)")).then_some(["y", "n"])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prompts_and_questions_are_told_from_progress() {
        assert!(["me@host:~$ ", "/ # ", "host% "].into_iter().all(is_shell_prompt));
        assert!([">>> ", "mysql> "].into_iter().all(|line| is_prompt(line) && !is_shell_prompt(line)));
        let questions = ["Password:", "Go on? [Y/n] ", "name: (demo) ", "In [1]: ", "(END)"];
        assert!(questions.into_iter().all(is_question));
        for line in [
            "",
            "Building... ",
            "42% ",
            "[####    ]",
            "<html>",
            "costs 5$",
            "Building [=> ] 1/3: app(build) ",
        ] {
            assert!(!is_prompt(line) && !is_question(line), "{line}");
        }
    }

    #[test]
    fn a_question_tells_what_it_asks_for() {
        assert!(["[sudo] password for me: ", "Enter PIN:"].into_iter().all(asks_for_secret));
        assert!(!["Shipping address: ", "Store the password? [y/N] "].into_iter().any(asks_for_secret));
        assert_eq!(yes_and_no("Continue (yes/no/[fingerprint])? "), Some(["yes", "no"]));
        assert_eq!(["Go on? [Y/n] ", "Ok to proceed? (y) "].map(yes_and_no), [Some(["y", "n"]); 2]);
        assert_eq!(["Open library/new? ", "Go on? [Y/n] y"].map(yes_and_no), [None; 2]);
    }
}
