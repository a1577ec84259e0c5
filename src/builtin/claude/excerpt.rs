//! Shortens a tool's input. The short values, such as a path or a flag, say most about what a call does, so a long one
//! never pushes them out.

use serde_json::{Map, Value, json};

/// How many bytes of values the user is shown, and how many values.
const MAX_SHOWN: usize = 16 << 10;
const MAX_SHOWN_VALUES: usize = 100;
/// How many bytes of each member a result has, and how many members.
const MAX_REPORTED: usize = 500;
const MAX_REPORTED_MEMBERS: usize = 12;

/// A line `name: value` for each value, the shortest first. Values are JSON, so that none can pose as other text.
pub fn for_user(input: &Value) -> String {
    let mut lines = Vec::new();
    flatten(input, "", &mut lines);
    lines.sort_by_key(String::len);
    let hidden = lines.split_off(lines.len().min(MAX_SHOWN_VALUES)).len();
    let (count, mut room) = (lines.len(), MAX_SHOWN);
    for (index, line) in lines.iter_mut().enumerate() {
        *line = without_middle(line, room / (count - index));
        room = room.saturating_sub(line.len());
    }
    lines.extend((hidden > 0).then(|| format!("… and {hidden} more values, which are not shown")));
    lines.join("\n")
}

fn flatten(value: &Value, name: &str, lines: &mut Vec<String>) {
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                let key = key.escape_debug();
                flatten(
                    member,
                    &if name.is_empty() { key.to_string() } else { format!("{name}.{key}") },
                    lines,
                );
            }
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            for (index, item) in items.iter().enumerate() {
                flatten(item, &format!("{name}[{index}]"), lines);
            }
        }
        value => lines.push(format!("{name}: {value}")),
    }
}

/// The input with its long members cut to strings.
pub fn for_result(input: Value) -> Value {
    let Value::Object(members) = input else { return json!({}) };
    let mut members: Vec<_> =
        members.into_iter().map(|(key, value)| (value.to_string(), key, value)).collect();
    members.sort_by_key(|(text, ..)| text.len());
    let shorten = |(text, key, value): (String, String, Value)| {
        let cut = || without_middle(value.as_str().unwrap_or(&text), MAX_REPORTED).into();
        (without_middle(&key, MAX_REPORTED), if text.len() <= MAX_REPORTED { value.clone() } else { cut() })
    };
    Map::from_iter(members.into_iter().take(MAX_REPORTED_MEMBERS).map(shorten)).into()
}

fn without_middle(text: &str, len: usize) -> String {
    if text.len() <= len {
        return text.into();
    }
    let (head_end, tail_start) =
        (text.floor_char_boundary(len / 2), text.ceil_char_boundary(text.len() - len / 2));
    format!("{}[… {} bytes are not shown …]{}", &text[..head_end], tail_start - head_end, &text[tail_start..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_values_come_first_and_whole_at_any_depth_and_a_long_one_keeps_its_ends() {
        let long = format!("first{}last", "é".repeat(50_000));
        let input = json!({"a": [{"body": long, "to": "x\ny"}], "content": long, "force": true});
        let shown = for_user(&input);
        assert!(shown.starts_with("force: true\na[0].to: \"x\\ny\"\n") && shown.len() < MAX_SHOWN + 100);
        assert_eq!([": \"first", "not shown", "last\""].map(|part| shown.matches(part).count()), [2; 3]);
        let reported = for_result(input);
        assert!(reported["force"] == true && reported.to_string().len() < 3 * MAX_REPORTED);
    }
}
