use haversack::Pipeline;

struct Topic;
struct Plan;
struct Findings;
struct Report;

fn chain(plan: Pipeline<Topic, Plan>, write: Pipeline<Findings, Report>) {
    let _ = plan.then(write);
}

fn main() {}
