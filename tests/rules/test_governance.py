"""Random plans, policies, decisions, faults and replans, judged by an oracle that shares no code with the gate."""

import random
from collections import Counter
from contextlib import suppress

from synedrix.domain.errors import Refused
from synedrix.domain.governance import reviews
from synedrix.domain.governance.policy import read_policy
from synedrix.domain.governance.principals import Principal
from synedrix.domain.limits import Limits
from synedrix.domain.plans.compiler import Submission
from synedrix.domain.scheduling import attempts, control
from synedrix.domain.scheduling.replans import apply_revision, revise
from synedrix.domain.scheduling.work import Report
from tests.plans.support import cond, ref, task
from tests.rules.world import World, failure

ROLES = {"alice": {"admin", "finance"}, "bob": {"approver"}, "cleo": {"finance"}, "dan": {"finance", "approver"}}
ROLES |= {"eve": {"submitter", "approver", "finance"}, "val": {"viewer"}}
PEOPLE = [Principal(name, "acme", frozenset(roles)) for name, roles in ROLES.items()]
EFFECTS = ["note", "pay", "wire"]


def random_rules(rng):
    """Each is (scope, capability, lowest amount, what it demands)."""
    demands = ["allow", "allow", "block", "approver", "two from finance", "screen"]
    return [
        (rng.choice(["platform", "tenant"]), rng.choice(EFFECTS), rng.randrange(5), rng.choice(demands))
        for _ in range(rng.randint(0, 4))
    ]


def as_policies(rules):
    words = {
        "approver": {"decision": "require_approval", "approval": {"expires_in_ms": 60_000}},
        "two from finance": {"decision": "require_approval", "approval": {"roles": ["finance"], "quorum": 2}},
        "screen": {"require_step": {"required_capability": "screen", "input_payload": {"amount": ref("input.amount")}}},
    }
    for number, (scope, capability, lowest, demand) in enumerate(rules):
        rule = {"rule_id": "r", "capability": capability, "when": cond("input.amount", "ge", lowest)}
        document = {
            "policy_id": f"p{number}",
            "scope": scope,
            "rules": [rule | words.get(demand, {"decision": demand})],
        }
        yield read_policy(document, Limits())


def random_task(rng, name, earlier):
    written = task(name, rng.choice([*EFFECTS, "slow"]), input_payload={"amount": rng.randrange(5)})
    written |= {"optional": rng.random() < 0.3} | ({"approval_mode": "hitl"} if rng.random() < 0.2 else {})
    if written["required_capability"] != "wire":
        written["retry"] = {"max_attempts": 2, "backoff_ms": 0}
    if rng.random() < 0.2:
        written["fallback"] = {"required_capability": rng.choice(EFFECTS)}
    if earlier and rng.random() < 0.6:
        written[rng.choice(["requires", "requires_any", "after"])] = [rng.choice(earlier)]
    return written


class Trial:
    def __init__(self, seed, seen):
        self.rng, self.seen = random.Random(seed), seen
        names = [f"t{number}" for number in range(self.rng.randint(1, 5))]
        self.rules = random_rules(self.rng)
        plan = {"tasks": [random_task(self.rng, name, names[:n]) for n, name in enumerate(names)]}
        self.world = World(plan, as_policies(self.rules))
        self.claimed, self.calling = [], []
        self.blocked, self.screened, self.done = set(), set(), set()
        # Tasks whose effect has been called, and that nobody has since declared to be without effect.
        self.open_effects = {}
        self.authors, self.paused = {"alice"}, False

    def play(self):
        moves = [self.claim] * 6 + [self.gate] * 6 + [self.report] * 4 + [self.review] * 12
        moves += [self.lose, self.replan, self.edit, self.enact, self.toggle, lambda: self.world.pass_time(25)]
        for _ in range(150):
            self.note_blocks()
            with suppress(Refused):
                self.rng.choice(moves)()

    def call_of(self, state):
        return self.world.state.definition(state).required_capability, state.input["amount"]

    def note_blocks(self):
        self.blocked |= {
            self.call_of(t) for t in self.world.with_status("blocked") if t.reason_code == "policy_blocked"
        }

    def claim(self):
        for ready in self.world.with_status("runnable")[:1]:
            self.claimed.append(self.world.claim(ready))

    def gate(self):
        if self.claimed:
            lease, work = self.claimed.pop(self.rng.randrange(len(self.claimed)))
            if not work.gated or self.world.do(attempts.pass_gate, lease):
                self.calling.append((lease, work))
                if work.call["side_effect_class"] != "none":
                    self.judge(work)

    def judge(self, work):
        """An effect is about to start."""
        capability, amount, name = work.call["capability"], work.input["amount"], work.task_id
        demands = {demand for _, covers, lowest, demand in self.rules if covers == capability and amount >= lowest}
        state = self.world.state
        assert [intent["task_id"] for intent in self.world.step.intents] == [name]
        assert self.call_of(state.tasks[name]) == (capability, amount), "the task must be unchanged"
        assert not self.paused
        assert "block" not in demands
        assert (capability, amount) not in self.blocked, "nothing passes a block"
        assert "screen" not in demands or amount in self.screened
        assert name not in self.done, "an effect that succeeded never repeats"
        if name in self.open_effects:
            assert (capability, self.open_effects[name]) == (capability, work.idempotency_key)
            assert capability != "wire", "only an idempotent effect is repeated"
        self.open_effects[name] = work.idempotency_key

        voters = {
            vote.principal
            for a in self.world.approvals.values()
            if (a.task_id, a.required_capability, a.input, a.kind, a.status)
            == (name, capability, work.input, "task", "approved")
            for vote in a.votes
        } - self.authors
        ungoverned = capability != "note" and not demands - {"screen"}
        if "approver" in demands or ungoverned or state.definition(state.tasks[name]).approval_mode == "hitl":
            assert any("approver" in ROLES[voter] for voter in voters)
            self.seen["approved"] += 1
        if "two from finance" in demands:
            assert sum("finance" in ROLES[voter] for voter in voters) >= 2
            self.seen["quorum"] += 1
        self.seen.update(["effect", *demands])

    def report(self):
        if self.calling:
            lease, work = self.calling.pop(self.rng.randrange(len(self.calling)))
            report = self.rng.choice([Report(status="success", result={})] * 3 + [failure(), failure(no_effect=False)])
            was_doubtful = (holder := self.world.state.tasks.get(work.task_id)) and holder.call.status == "repeated"
            if self.world.do(attempts.finish, lease, report):
                if report.status == "success":
                    self.done.add(work.task_id)
                    self.screened |= {work.input["amount"]} if work.call["capability"] == "screen" else set()
                elif report.no_effect and not was_doubtful:
                    self.open_effects.pop(work.task_id, None)

    def lose(self):
        for running in self.world.with_status("running")[:1]:
            self.world.do(attempts.lose, running.execution.execution_id)

    def reviewing(self):
        if not (waiting := self.world.with_status("waiting_approval")):
            raise Refused("nothing to review")
        asking, who = self.rng.choice(waiting), self.rng.choice(PEOPLE)
        reviews.require_reviewer(asking.call.request, who, self.world.state.head.authors)
        return asking, who

    def review(self):
        asking, who = self.reviewing()
        if asking.call.request.kind != "outcome_unknown":
            self.world.do(
                reviews.vote, asking, asking.call, who, "rejected" if self.rng.random() < 0.05 else "approved", None
            )
        elif self.rng.random() < 0.5:
            self.world.do(reviews.resolve, asking, asking.call, who, True, {}, None)
            self.done.add(asking.task_id)
        else:
            self.world.do(reviews.resolve, asking, asking.call, who, False, None, None)
            del self.open_effects[asking.task_id]
            self.seen["did not happen"] += 1

    def edit(self):
        asking, who = self.reviewing()
        reviews.require_kind(asking.call.request, "edit")
        self.world.do(reviews.edit, asking, asking.call, who, {"amount": self.rng.randrange(5)}, None)

    def replan(self):
        world, plan, author = self.world, self.world.state.structure.plan(), self.rng.choice(["alice", "eve"])
        index, names = self.rng.randrange(len(plan["tasks"])), [written["task_id"] for written in plan["tasks"]]
        match self.rng.choice(["same", "rewrite", "copy", "drop"]):
            case "rewrite":
                plan["tasks"][index] = random_task(self.rng, names[index], names[:index])
            case "copy":
                plan["tasks"].append({**plan["tasks"][index], "task_id": f"copy{len(world.events)}"})
            case "drop":
                del plan["tasks"][index]
        revision = revise(world.state, world.rules, plan, Submission("acme", author))
        world.do(apply_revision, revision, "recoverable_failure", "by chance", ("principal", author))
        self.authors.add(author)
        self.paused = world.state.head.paused
        self.seen["replan"] += 1

    def enact(self):
        self.rules = random_rules(self.rng)
        self.world.enact(as_policies(self.rules))

    def toggle(self):
        paused = not self.paused and self.rng.random() < 0.3
        self.world.do(control.set_paused, paused, "alice", "")
        self.paused = paused


def test_no_effect_starts_without_an_allowing_decision_and_its_approvals_and_nothing_passes_a_block():
    seen = Counter()
    for seed in range(400):
        trial = Trial(seed, seen)
        try:
            trial.play()
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        seen["blocked"] += len(trial.blocked)

    situations = ["effect", "approved", "quorum", "screen", "allow", "blocked", "replan", "did not happen"]
    assert all(seen[situation] >= 10 for situation in situations), seen
