"""nanoGPT's iteration lines, and those of modded-nanogpt, which print a running time."""

from ...core.records import Work
from ..format import NUMBER, Line, opening
from .steps import TrainingLoop


class NanoGpt(TrainingLoop):
    name, version = "nanogpt", 3
    first_step = 0
    _evaluated: int | None = None

    @opening(r"(?:Overriding: )?max_iters = (\d+)(?: +#.*)?", has="max_iters = ")
    def length(self, line: Line, steps: str) -> None:
        self.close()
        self.last_step = int(steps)

    @opening(r"tokens per iteration will be: ([\d,]+)")
    def tokens(self, line: Line, count: str) -> None:
        self.close()
        self.params = {"tokens_per_step": count.replace(",", "")}

    @opening(rf"number of parameters: ({NUMBER}M)")
    def size(self, line: Line, count: str) -> None:
        self.close()
        self.params["parameters"] = count

    @opening(r"step (\d+): train loss \S+, val loss \S+", has=", val loss ")
    def evaluation(self, line: Line, number: str) -> None:
        self._evaluated = int(number)

    @opening(rf"iter (\d+): loss (\S+), time ({NUMBER})ms(?:, mfu ({NUMBER})%)?(?:, .*)?", has=": loss ")
    def iteration(self, line: Line, number: str, loss: str, took: str, mfu: str | None) -> None:
        # The time of the step after an evaluation includes it.
        values = {} if int(number) == self._evaluated else {"step_time": float(took), "mfu": float(mfu or 0)}
        self.step(line, int(number), values, loss=loss)

    @opening(
        rf"step +(\d+) \| loss: (\S+) \|.* dt: ({NUMBER})ms \| tok/sec: ({NUMBER})", has="ms | tok/sec: "
    )
    def lecture_step(self, line: Line, number: str, loss: str, took: str, rate: str) -> None:
        """build-nanogpt, the same author's later version."""
        self.step(line, int(number), {"step_time": float(took), "tokens_per_s": float(rate)}, loss=loss)


class ModdedNanoGpt(TrainingLoop):
    name, version = "modded-nanogpt", 3

    def start(self) -> None:
        super().start()
        self._clock: tuple[int, float] | None = None  # the last step, and the running time there
        self._latest: tuple[Line, int, int, float, float] | None = None

    @opening(
        rf"step:(\d+)/(\d+) (?:(train|val)_loss:(\S+) )?(?:\S+ )*?"
        rf"train_time:({NUMBER}m?s) step_avg:({NUMBER}|nan)ms.*",
        has="step_avg:",
    )
    def logged(
        self, line: Line, step: str, total: str, kind: str | None, loss: str | None, clock: str, average: str
    ) -> None:
        if not self.is_first_rank(line):
            return
        number, self.last_step = int(step), int(total)
        now = float(clock[:-2]) if clock.endswith("ms") else round(1000 * float(clock[:-1]), 3)
        if self._latest and number < self._latest[1]:
            self._add_totals()
        self._latest = line, number, int(total), now, float(average)
        before, self._clock = self._clock, (number, now)
        if kind == "val":
            self._clock = None if number else (0, now)  # some versions count the evaluation in the next step
            if number:
                self.step(line, number, {})
                self.runs[-1].note_loss(line, loss)  # later versions print no other loss
        elif before and before[0] < number and (average != "nan" or number == 1):  # nan marks its own warm-up
            self.step(line, number, {"step_time": (now - before[1]) / (number - before[0])}, loss=loss)

    @opening(r"peak memory (?:allocated|consumption): (\d+) MiB(?: reserved: \d+ MiB)?", has="peak memory ")
    def memory(self, line: Line, size: str) -> None:
        self.close()
        if self._latest:
            self.add(line, self.model, "peak_memory", float(size), unit="MiB")

    def _add_totals(self) -> None:
        if not self._latest or (self.runs and self.runs[-1].diverged):
            return
        line, number, total, clock, average = self._latest
        if number == total:
            self.add(line, self.model, "train_time", clock, unit="ms")
        if average > 0:
            self.add(line, self.model, "step_avg", average, unit="ms", work=Work({"steps": number}))

    def finish(self) -> None:
        self._add_totals()
        super().finish()
