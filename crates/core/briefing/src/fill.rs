//! Sharing a number of bytes among items that want more.

/// A smaller piece of an item says nothing, so the item is only listed.
pub(crate) const LEAST_SHARE: usize = 240;

/// The bytes that each item gets: all it needs, an equal share of what the small ones leave, or
/// none. The items come best first, and those at the end get none until a share is worth having.
pub(crate) fn fill(sizes: &[usize], room: usize) -> Vec<usize> {
    let share_of = |count: usize| share(sizes.iter().take(count).copied().collect(), room);
    let counts: Vec<_> = (1..=sizes.len()).collect();
    let count = counts.partition_point(|count| share_of(*count) >= LEAST_SHARE);
    let share = share_of(count);
    sizes
        .iter()
        .enumerate()
        .map(|(at, size)| if at < count { share.min(*size) } else { 0 })
        .collect()
}

/// `usize::MAX` if all fit.
fn share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (done, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - done);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

/// Gives each group its part of `room`, then what is unused to those that want more, in order.
pub(crate) fn apportion<const N: usize>(
    needs: [usize; N],
    parts: [f64; N],
    room: usize,
) -> [usize; N] {
    let whole = parts.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let (mut grants, mut spare) = (needs, room);
    for (grant, part) in grants.iter_mut().zip(parts) {
        *grant = (*grant).min((room as f64 * part / whole) as usize).min(spare);
        spare -= *grant;
    }
    for (grant, need) in grants.iter_mut().zip(needs) {
        let more = (need - *grant).min(spare);
        *grant += more;
        spare -= more;
    }
    grants
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_items_stay_whole_and_the_rest_share_what_they_leave() {
        assert_eq!(fill(&[5_000, 100, 900, 3_000], 3_000), [1_000, 100, 900, 1_000]);
        assert_eq!(fill(&[10, 20], 30), [10, 20]);
    }

    #[test]
    fn the_last_items_are_left_out_before_a_share_gets_too_small() {
        assert_eq!(fill(&[900, 900, 900], 500), [250, 250, 0]);
        assert_eq!(fill(&[900], 239), [0]);
    }

    #[test]
    fn what_a_group_does_not_use_goes_to_the_first_that_can() {
        let split = [0.40, 0.35, 0.25];
        assert_eq!(apportion([9_000; 3], split, 2_000), [800, 700, 500]);
        assert_eq!(apportion([900, 9_000, 0], split, 2_000), [900, 1_100, 0]);
    }
}
