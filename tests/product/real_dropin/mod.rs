//! Real clients and real servers behave the same with `run` as without it.

mod account;
mod clients;
mod servers;

/// Shows only the surroundings of the first difference, since a line may be a whole web page.
#[track_caller]
fn assert_same(case: &str, direct: &[String], ours: &[String]) {
    let [direct, ours] = [direct, ours].map(|lines| lines.join("\n"));
    let same = direct.chars().zip(ours.chars()).take_while(|(one, other)| one == other).count();
    let near = |text: &str| text.chars().skip(same.saturating_sub(300)).take(900).collect::<String>();
    assert!(direct == ours, "{case}\ndirectly: {}\n\nthrough us: {}", near(&direct), near(&ours));
}
