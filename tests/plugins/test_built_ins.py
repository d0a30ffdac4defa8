from fractal_engine.testing import parametrize_with_checks


@parametrize_with_checks("fractal-engine")
def test_a_built_in_passes_the_kit_and_has_no_obstacle_to_compiling(check):
    outcome = check()
    assert outcome.status != "note", outcome.message
