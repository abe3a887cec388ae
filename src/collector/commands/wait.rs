//! When `status --wait` ends, and how.

use crate::fleet::{Flag, Goal, Row, State, Step};

pub struct Wait {
    pub count: usize,
    /// Without it, a machine counts once it is `ok`.
    pub through: Option<Step>,
    pub fails_on_silent: bool,
    pub is_for_bootstrap: bool,
}

pub enum Ending<'a> {
    Reached,
    NeedsPerson(&'a Row),
    /// The count cannot be made up without machines of which no more will be heard.
    Unconfirmed,
}

impl Wait {
    pub fn ending<'a>(&self, rows: &'a [Row]) -> Option<Ending<'a>> {
        let counted = rows.iter().filter(|row| self.counts(row)).count();
        // These may heal alone, so they end a wait only where it would otherwise succeed.
        let is_over = counted >= self.count;
        let needs_person = |row: &&Row| {
            let went_silent = row.state == State::Silent && row.last_heard.is_some();
            let loops = row.flags.iter().any(|flag| flag == Flag::RebootLoop.name());
            row.state <= State::Stuck
                || (went_silent && self.fails_on_silent)
                || (is_over && (went_silent || loops))
        };
        let mut in_scope = rows.iter().filter(|row| !self.is_left_to_script(row));
        if let Some(row) = in_scope.find(needs_person) {
            return Some(Ending::NeedsPerson(row));
        }
        if is_over {
            return Some(Ending::Reached);
        }
        let may_come =
            |row: &&Row| self.could_count(row) && !self.counts(row) && !row.state.is_settled();
        let within_reach = counted + rows.iter().filter(may_come).count();
        let lost = self.unconfirmed(rows).count();
        (within_reach < self.count && counted + lost >= self.count).then_some(Ending::Unconfirmed)
    }

    /// The machines that do not count only because nothing follows them any further.
    pub fn unconfirmed<'a>(&self, rows: &'a [Row]) -> impl Iterator<Item = &'a Row> {
        let is_lost = |row: &&Row| row.state == State::Unconfirmed && !self.counts(row);
        rows.iter()
            .filter(is_lost)
            .filter(|row| self.could_count(row))
    }

    fn counts(&self, row: &Row) -> bool {
        let has_arrived = match self.through {
            None | Some(Step::Ready) if row.state != State::Ok => false,
            None => true,
            Some(through) => {
                let is_well = row.state > State::Silent && row.state < State::Retired;
                step(&row.passed) >= Some(through)
                    && row.goal != Some(Goal::Install)
                    && (is_well || self.is_left_to_script(row))
            }
        };
        has_arrived && self.could_count(row)
    }

    /// A bootstrap machine never counts as a node.
    fn could_count(&self, row: &Row) -> bool {
        row.goal != Some(Goal::Bootstrap) || self.is_for_bootstrap || self.ends_before_join()
    }

    /// A script that waits for less than the join may be the one that goes on to approve the CSRs,
    /// so what holds up the join is its own business.
    fn is_left_to_script(&self, row: &Row) -> bool {
        let is_held_by_cluster = row.cluster.as_ref().is_some_and(|cluster| {
            let has_come = step(&row.passed) >= self.through || cluster.csr.is_some();
            has_come && row.code.is_none() && !matches!(row.state, State::Failed | State::Silent)
        });
        self.ends_before_join() && (step(&row.stage) >= Some(Step::Join) || is_held_by_cluster)
    }

    fn ends_before_join(&self) -> bool {
        self.through.is_some_and(|through| through < Step::Join)
    }
}

fn step(name: &Option<String>) -> Option<Step> {
    Step::from_name(name.as_deref()?)
}
