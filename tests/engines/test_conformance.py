import pytest

from teachline.engines.conformance import ConformanceError, checks_for, obeys_the_query
from teachline.engines.contract import FindQuery
from teachline.engines.errors import UnknownEngineError
from teachline.engines.registry import engine_names, get_engine


# The outside plugin is installed only once the tests run.
@pytest.mark.parametrize("engine_name", sorted({*engine_names(), "stencil"}))
def test_engine_keeps_the_contract(engine_name, subtests):
    engine = get_engine(engine_name)
    for check in checks_for(engine):
        with subtests.test(check.__name__):
            check(engine)


def test_suite_catches_an_engine_that_ignores_the_query(monkeypatch):
    import teachline_stencil

    select = teachline_stencil.select
    monkeypatch.setattr(teachline_stencil, "select", lambda found, _: select(found, FindQuery()))
    with pytest.raises(ConformanceError, match="too many matches"):
        obeys_the_query(get_engine("stencil"))


def test_unknown_engine_names_the_installed_ones():
    with pytest.raises(UnknownEngineError, match="shape, stencil"):
        get_engine("shap")
