"""The statistical priors that were set by hand, under their sources. `constants` has the fitted ones.

A *deviation* is the standard deviation of the logarithm of a time. A *spread* is half of a 90% interval, as a
logarithm. "Judged from" means that a value was chosen while looking at that benchmark's cases.
"""

# By definition.
Z90 = 1.645  # deviations to either end of a 90% interval

# Optuna's default for `TPESampler(n_startup_trials=)`.
RANDOM_TRIALS = 10  # that a sampler draws before it heeds any score

# Judged from the single fits of `benchmarks.predict`.
UNFITTED_WIDTH = 0.7  # the spread of a kind of evidence that has no fitted width
MOST_PACE_SPREAD = 0.5  # more than this is doubt about the number of rounds
TRIAL_DEVIATION = 0.07  # of a long trial's time
ITERATION_DRIFT_TRUST = 0.3  # how far a trend of the iterations with the rows is believed
ADABOOST_END_SPREAD = 1.2  # the regressor ends at the first member whose loss is over a half
SAG_DIVERGING_SPREAD = 1.5  # when its step is only just too long
SVM_STEPS_SPREAD = 0.5  # for each factor of e by which a kernel machine's steps exceed the usual
MOST_STEPS_SPREAD = 1.8
USUAL_SURPRISE = 4  # times its formula, that a fit may take with no trouble in its solver
FOLD_LUCK = 0.4  # the spread between folds, for each factor of e past that
UNTELLING_SPREAD = 0.5  # for each factor of e past a sample that has too few rows for its columns
UNSEEN_STOP_SPREAD = 0.8  # an early stop that no trial has reached
WARM_START_SPREAD = 1.5  # of the work that is left after an earlier solution
SAMPLED_BOOSTER_SPREAD = 0.3  # a booster's rounds were timed on part of the rows
SPOT_CHECK_SPREAD = 0.3  # the host's speed is from a spot check
CUT_SHORT_SPREAD = 0.4  # a probe did not get to its end
UNPROBED_SPREAD = 0.5  # a formula stands in for a probe that gave nothing
LOAD_DOUBT = 0.5  # a load that made trials n times slower widens the interval by n to this power
CANDIDATES_DEVIATION = 1.0  # how far a search's candidates differ, until a few have been seen
# How many times its predicted memory a fit may take, by the kind of evidence for its time.
MEMORY_MARGINS = {"trees": 1.3, "kernel": 1.3, "all pairs": 1.3, "stopping": 2.2, "neighbour graph": 2.2}
MEMORY_MARGINS |= {"penalty path": 1.8, "general": 2.5, "model": 2.0, "columns": 2.0}
USUAL_MEMORY_MARGIN = 1.5
MEASURED_MEMORY_MARGIN = 1.15  # of code that ran whole
HELD_MEMORY_MARGIN = 1.4  # of what rehearsed code held, since a sample may miss the largest batch
MEMORY_GROWTH_DOUBT = 0.1  # of its power, on more rows than were probed

# From each algorithm's complexity, and judged from the same fits. A *growth* is the power of the rows
# with which a time, or a count of rounds, grows.
NEIGHBOUR_TREE_GROWTH = 1.25
KMEANS_ITERATION_GROWTH = 0.35
UNKNOWN_MODEL_GROWTH = 1.3
UNKNOWN_MODEL_GROWTH_DOUBT = 0.4
PAIRWISE_GROWTH = 2.2  # filling a table of all pairs is square, and solving it cubic
TREE_GROWTH = 1.2  # n·log²n, as a power of n
TREE_SAMPLE_GROWTH = 1.22  # a small sample is also easier to separate
SVM_GROWTH = 2.0
BOOSTING_GROWTH = 1.07
LIBLINEAR_GROWTH = 1.2
STOP_SPAN_GROWTH = 0.6  # of the rounds, from a sample to all of one table
STOP_USUAL_GROWTH = 0.3  # of the rounds, from one table to a larger one
STOP_USUAL_WEIGHT = 0.15  # of the usual rounds, beside a preview on very few of the rows
UNFINISHED_PREVIEW_FACTOR = 1.5  # times as far as it got, that a preview still improving would go
PREVIEW_COST_GROWTH = 1.2
LATE_ROUND_SHARE = 0.68  # of the first round's time
LEARNED_ROUND_SHARE = 0.15  # the same, once the training rows are known by heart
SEPARABLE_EPOCHS_GROWTH = 0.4  # of SGD's epochs, while the rows are few enough to be told apart
TREE_FIXED_SHARE = 0.3  # of a tree's time, that is the same whatever its splits
WARM_START_SHARE = 0.3  # of a cold fit: next to nothing on the same data, nearly all on other data
DROPPED_TREE_SHARE = 0.03  # of a round, to apply one earlier tree again
WIDE_GROWTH_DOUBT = 0.25
COMPONENTS_GROWTH = 2.0, 0.4  # when rows and components grow together, and the doubt of that
GROWTH_MISFIT = 0.09  # for each factor of e between a trial and the largest

# Judged from `benchmarks.planning`.
SPREAD_PER_GROWTH = 0.3  # for each factor of e between the rows that were probed and those asked about
OTHER_CONDITIONS_SPREAD = 0.3  # tracked fits are from another host or other libraries

# Judged from `benchmarks.cores`, on two cores. An efficiency is what a second worker adds to the speed.
SPREAD_PER_CORES = 0.25  # for each factor of e between the cores that were timed and those asked about
PARALLEL_LOSS = 1.08  # how much slower tasks are side by side
BEST_EFFICIENCY = 0.97  # two cores cannot show a serial part that is smaller than their noise
BLAS_EFFICIENCY = 0.25
FOREST_EFFICIENCY = 0.92
VOTING_EFFICIENCY = 0.6  # a forest's threads add up their votes in turn
BOOSTER_EFFICIENCY = 0.6

# Judged from `benchmarks.rehearsal`.
LEAF_WIDTH_SHARE = 0.4  # of its own, that a leaf keeps: its probe is longer, and the whole has a width too
UNPRUNED_SHARE = 0.3  # of the trials that a pruner judges, that it lets run whole
PRUNING_SPREAD = 0.6
INFERRED_SHARE = 0.5  # of the surrogate model's own deviation, whose prior is wide
PROBE_VARIANCE = 0.03  # of the logarithm of a probe's answer
OWN_RULE_SPREAD = 0.8  # a study's own code may end it or its trials
COMPOSITE_STOP_SPREAD = 0.7  # a composite stops at a tolerance
UNLIKE_TASK_SPREAD = 0.3  # at the least, for a task that was counted as one that it differs from
TRANSFORMER_SPREAD_PER_GROWTH = 0.25  # for each factor of e in the rows
LAW_TRUST = 0.6  # the weight of a transformer's known growth, against the measured one
BORROWED_ROUNDS_SPREAD = 1.0  # the code took its count of rounds from a stand-in
PYTHON_START_SECONDS = 0.03
MODULE_EXIT_SECONDS = 1e-4  # for each module that is loaded
LAW_SPAN = 6  # times the rows, over which a formula's growth is read
CALL_SECONDS = 0.001  # of a library's call, that more rows do not change
EXPLANATION_SPREAD = 0.4  # a few trees and a few rows stand for all
WINNER_COST_EXPONENT = 0.5  # a candidate's chance of winning goes with its cost to this power

# Judged from `benchmarks.loops`.
SAMPLED_WIDTH = 0.25  # the spread of sampled loops: a shared machine's speed drifts after the sample
SPELL_DEVIATION = 0.1  # of the pace of a few turns, until several spells have shown it
SAMPLED_RESULTS_SPREAD = 0.4  # training goes on from results that were repeated
TURN_DEVIATION = 0.08  # of one epoch from the others, until several have been seen
UNLIKE_TURN_DEVIATION = 0.6  # the same, for turns over models, groups or files
LIVE_PACE_DEVIATION = 0.08  # of the pace of a loop's later turns from that of its first
UNSEEN_TURN_SHARE = 0.08  # of an epoch, that validation and checkpoints take until one has ended
LATER_STAGE_DEVIATION = 1.2  # of training that follows a loop, where nothing has priced it

# Judged from `benchmarks.live`.
MACHINE_DEVIATION = 0.1  # of a shared machine's speed, which no amount of evidence averages out
EARLIER_RUN_DEVIATION = 0.12  # from a run under the same conditions
OTHER_RUN_DEVIATION = 0.6  # from a run with other arguments, code or cores
OWN_CODE_DEVIATION = 0.3  # of the time between a step's parts
UNKNOWN_DEVIATION = 4.0  # so wide that it leaves everything to the first part that ends
UNPRICED_PART_DEVIATION = 0.7  # of a part that only its siblings or the remainder speak for
RUN_DEVIATION = 0.1  # of one run of a part from the others
SCRIPT_STEP_DEVIATION = 0.2  # the same, for a step of a script
STUDY_TRIAL_DEVIATION = 0.5  # the same, for a study's trial
UNEXPECTED_PART_DEVIATION = 0.6  # of a run from the earlier ones, where nothing predicted the part
PACE_DRIFT = 0.07  # the deviation of a pace, for each factor of e by which the future outlasts the window
ROUND_DEVIATION = 0.25  # of the time between two readings of a counter
PRICED_FEATURE_DEVIATION = 0.15  # of one parameter's effect on a candidate that has a price
UNPRICED_FEATURE_DEVIATION = 0.35  # and on one that has none
REFIT_GROWTH = 1.2  # a refit's time goes with its rows to this power
REFIT_DEVIATION = 0.2
