from hypothesis import given
from hypothesis import strategies as st

from babyweight.runs.ledger import Action, Event, Ledger


@given(st.lists(st.booleans(), max_size=12))
def test_rolling_back_never_returns_to_what_was_rolled_back(releases):
    ledger, standing = Ledger(), []
    for number, is_release in enumerate(releases):
        live = standing[-1] if standing else None
        if is_release:
            standing.append(str(number))
        elif len(standing) > 1:
            assert ledger.rollback_target(live) == standing[-2]
            standing.pop()
        else:
            assert ledger.rollback_target(live) is None
            continue
        action = Action.RELEASED if is_release else Action.ROLLED_BACK
        ledger.events.append(
            Event(action=action, run=standing[-1], replaced=live, reason="", by="")
        )
