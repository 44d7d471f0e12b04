"""Drives the scheduler on a clock of its own, as the engine would."""

from portfire.scheduling import messages
from portfire.scheduling.job import Job
from portfire.scheduling.reports import Outcome, Progress
from portfire.scheduling.scheduler import Scheduler
from portfire.spec.policy import Policy


class World:
    def __init__(self):
        self.scheduler = Scheduler()
        self.now = 1000.0
        self.job = None
        """As last saved."""

    def send(self, event):
        """The names of the commands, but for saves."""
        commands = self.scheduler.handle(event, self.now)
        for command in commands:
            if isinstance(command, messages.Save):
                self.job = command.job
            else:
                assert command.job == self.job, "acted on what was not saved first"
        return [type(each).__name__ for each in commands if not isinstance(each, messages.Save)]

    def submit(self, **policy):
        job = Job(id="j", name="n", target="t", target_kind="local", policy=Policy(**policy), submitted_at=0)
        return self.send(messages.Submitted(job))

    def report(self, fresh=False, **progress):
        return self.send(messages.Progressed("j", self.job.attempts, Progress(**progress), fresh))

    def start(self):
        return self.report(started_at=self.now)

    def end(self, kind, message=""):
        return self.send(messages.Ended("j", self.job.attempts, Outcome(kind, message)))

    def wait(self, seconds):
        self.now += seconds
        return self.send(messages.Tick())

    def kill(self, signal=None):
        return self.send(messages.KillRequested("j", signal))

    def retry(self):
        return self.send(messages.RetryRequested(self.job))

    def crash(self):
        self.scheduler = Scheduler()
        return self.send(messages.Recovered(self.job)) if self.job.active else []

    def pauses_while(self, kind, at_most=200):
        """Ends each attempt so, and gives the pauses between them."""
        pauses = []
        while len(pauses) < at_most and not self.end(kind) and self.job.state == "queued":
            pauses.append(self.job.not_before - self.now)
            assert self.wait(pauses[-1] - 0.5) == []
            assert self.wait(0.5) == ["Follow"]
        return pauses
