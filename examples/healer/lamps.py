from lazarus_tasks.healers import Applied, Healer, Reading


class Lamp(Healer):
    switch: str

    def actions(self):
        return frozenset({"SWITCH_ON"})

    def describe(self, step):
        return f"create {self.switch}"

    def can_probe(self):
        return True

    def health(self, state_dir):
        lit = (self.cwd / self.switch).exists()
        return Reading.gone("it is lit") if lit else Reading.present("it is dark")

    def apply(self, job):
        (self.cwd / self.switch).touch()
        return Applied("switched it on")
