"""Every import path and name that the docs of release cb534f4 show. Add to the list; never take from it."""

import pytest

RELEASED = {
    "tocsin": "harden invest",
    "tocsin.causal": "CausalGraph Choice Comparison METHODS Mechanism ModelWorld Normal Problem Replicate "
    "Result StructuralModel Study Suggestion Trial World fit_model intervene load_observations "
    "load_problem mis pomis random_problem structural_model",
    "tocsin.console.app": "console",
    "tocsin.console.desk": "desk_app",
    "tocsin.console.server": "serve",
    "tocsin.console.tokens": "",
    "tocsin.core.config": "Config load_config read_config validate",
    "tocsin.core.database": "open_database transaction",
    "tocsin.core.errors": "TocsinError",
    "tocsin.core.examples": "copy_examples",
    "tocsin.core.files": "atomic_write load_versioned refuse_overwrite save_versioned write_text",
    "tocsin.core.intervals": "Estimate estimate poisson_interval wilson_interval",
    "tocsin.core.parallel": "cores parallel_map ray_cluster",
    "tocsin.core.ppo": "train_ppo",
    "tocsin.core.progress": "progress track",
    "tocsin.core.seeds": "generator small_seed spawn_seeds",
    "tocsin.core.tables": "find_column numbers optional_column read_table write_csv",
    "tocsin.core.times": "iso parse_times",
    "tocsin.core.units": "format_duration parse_duration parse_rate",
    "tocsin.harden": "Constraints Dataset audit load load_model neural poison read_dataset retrain save_model"
    " suspects",
    "tocsin.harden.files": "ALLOWED_TYPES",
    "tocsin.harden.neural": "FeatureSqueezing Guarded Hawkeye Network Recipe Samples Sweep adaptive "
    "adversarial_training attack carlini_wagner defend distil evaluate fgsm fit load_detector load_module"
    " natural_faults pgd read_samples save_defences save_weights substitute",
    "tocsin.invest": "AttackGraph Defender Draft Edge Fit Game Kind Outcome Scenario Stake Study Sweep der "
    "fit_behaviour from_network from_networkx load_scenario read_allocation scada score solve study sweep"
    " write_allocation",
    "tocsin.logs": "EVENT_SCHEMA LogReader ReadOptions merge_by_time read_events stream_events",
    "tocsin.netsim": "Attack BLUE_ACTIONS Batch Comparison DuelEnv Episode Frame Host Mode Network NetworkEnv"
    " NetworkVectorEnv PASS Placement PpoDefender RED_FEATURES Result Rollout Turn compare connected "
    "from_networkx load_defender load_episode load_mode load_network mesh p2p record_episode ring "
    "simulate star train_defender",
    "tocsin.netsim.envs": "",
    "tocsin.netsim.scenario": "",
    "tocsin.report.backtest": "backtest_page",
    "tocsin.report.causal": "comparison_page study_page",
    "tocsin.report.charts": "axis band bar_chart chart level line plain points span",
    "tocsin.report.graphs": "Edge Node graph_chart",
    "tocsin.report.invest": "study_page",
    "tocsin.report.netsim_replay": "write_replay",
    "tocsin.report.page": "Figure Page read_header",
    "tocsin.report.twin": "adaptation_page evaluation_page",
    "tocsin.respond": "Backtest Costs Decision Engine Policy Window backtest learn load_policy read_incidents",
    "tocsin.respond.adversary": "best_attacker",
    "tocsin.respond.live": "Record State WatchConfig Watcher watch",
    "tocsin.stopping": "Batch BeliefPolicy Ends GameRewards Rewards Rollout StoppingEnv StoppingGame "
    "StoppingGameEnv StoppingModel StoppingVectorEnv beliefs best_responses evaluate export_pomdp "
    "fictitious_play identify_histograms learn_ppo learn_spsa load_game load_model play simulate "
    "simulate_rule solve solve_exact solve_game solve_thresholds study_game threshold_floor update",
    "tocsin.stopping.envs": "",
    "tocsin.stopping.game.strategies": "load_strategies save_strategies",
    "tocsin.triage": "Criterion Curve DPAL Learner Pool STRATEGIES Simulation Strategy View aggregate "
    "dawid_skene simulate",
    "tocsin.triage.desk": "Desk Project create_experiment create_project export overview",
    "tocsin.twin": "",
    "tocsin.twin.adapt": "adapt",
    "tocsin.twin.check": "check",
    "tocsin.twin.evaluate": "Score evaluate",
    "tocsin.twin.record": "record",
    "tocsin.twin.plan": "make_plan",
    "tocsin.twin.scenario": "Scenario load_scenario",
    "tocsin.twin.simulate": "Believing simulate",
}


@pytest.mark.parametrize("path", RELEASED)
def test_a_released_path_still_has_its_names(path):
    names = RELEASED[path].split()
    module = __import__(path, fromlist=names or ["__name__"])
    assert [name for name in names if not hasattr(module, name)] == []
