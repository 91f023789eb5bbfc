//! When a plan is too large to carry out without a person.

/// Up to this many backups may go whatever share they are, so that small environments run freely.
const ALWAYS_ALLOWED: u64 = 100;

/// Why a run that would delete `due` of `examined` backups is held. `None` for `percent` is no brake.
pub fn reason_to_hold(due: u64, examined: u64, percent: Option<u8>) -> Option<String> {
    let percent = u64::from(percent?);
    if due > 0 && due == examined {
        Some(format!("it would delete every backup that it looked at ({due})"))
    } else if due > ALWAYS_ALLOWED && due * 100 > examined * percent {
        Some(format!(
            "it would delete {due} of {examined} backups, which is more than the brake of {percent}%"
        ))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_only_past_both_limits_or_for_everything() {
        let held = |due, examined| reason_to_hold(due, examined, Some(50)).is_some();
        assert!(!held(100, 101) && held(101, 102));
        assert!(!held(101, 202) && held(101, 201));
        assert!(held(1, 1) && !held(0, 0));
        assert_eq!(reason_to_hold(500, 500, None), None);
    }
}
