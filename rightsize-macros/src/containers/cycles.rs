/// Finds nodes of which each points to the next, and the last to the first.
pub(super) fn find(edges: &[Vec<usize>]) -> Option<Vec<usize>> {
    let mut cleared = vec![false; edges.len()];
    (0..edges.len()).find_map(|node| visit(node, edges, &mut Vec::new(), &mut cleared))
}

fn visit(
    node: usize,
    edges: &[Vec<usize>],
    path: &mut Vec<usize>,
    cleared: &mut [bool],
) -> Option<Vec<usize>> {
    if cleared[node] {
        return None;
    }
    if let Some(start) = path.iter().position(|&earlier| earlier == node) {
        return Some(path[start..].to_vec());
    }
    path.push(node);
    let cycle = edges[node].iter().find_map(|&next| visit(next, edges, path, cleared));
    path.pop();
    cleared[node] = true;
    cycle
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn finds_a_true_cycle_exactly_when_no_order_exists() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let count = random.usize(1..8);
            let edges: Vec<Vec<usize>> =
                (0..count).map(|_| (0..count).filter(|_| random.u8(..7) == 0).collect()).collect();
            let mut ordered = Vec::new();
            while let Some(ready) = (0..count).find(|node| {
                !ordered.contains(node) && edges[*node].iter().all(|next| ordered.contains(next))
            }) {
                ordered.push(ready);
            }
            let cycle = find(&edges).unwrap_or_default();
            assert_eq!(cycle.is_empty(), ordered.len() == count, "{edges:?}");
            for (index, node) in cycle.iter().enumerate() {
                assert!(edges[*node].contains(&cycle[(index + 1) % cycle.len()]), "{edges:?}");
            }
        }
    }
}
