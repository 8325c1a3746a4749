"""Every learner after the same tuning."""

from tallyhawk.offloading import Settings, run
from tallyhawk.offloading.tuning import tune
from tallyhawk_cli.views.offloading import typed
from tallyhawk_cli.views.terminal import print_table

TUNING_SEEDS = 4


def main():
    rows = []
    for learner in "thompson", "q", "hotboot", "dqn":
        default = Settings(learner=learner)
        tuned = tune(default, TUNING_SEEDS)
        section = "q" if learner == "hotboot" else learner
        chosen = getattr(tuned, section).values().items() - getattr(default, section).values().items()
        print(
            f"{learner}: {', '.join(f'{name} = {typed(value)}' for name, value in sorted(chosen)) or 'defaults'}"
        )
        played = run(tuned)
        regrets = [f"{played.log.regret(slot).mean():.4f}" for slot in (200, 1000)]
        rows.append([learner, played.summary.slots_to_99_percent or "over 1,000", *regrets])
    title = f"The best of 16 settings on {TUNING_SEEDS} seeds, then played on 20 others"
    print_table(title, rows, ("", "slots to 99%", "regret at 200", "regret at 1,000"))
