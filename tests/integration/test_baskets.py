from hypothesis import given
from hypothesis import strategies as st

from dsh_steward.worker.operations.basket import with_added
from dsh_steward.worker.requests.writing import Pick

picks = st.lists(st.builds(Pick, st.sampled_from("abc"), st.integers(0, 9)), max_size=12)


@given(st.lists(picks, max_size=4))
def test_in_whatever_order_they_are_picked_each_conversation_keeps_its_own(rounds):
    held = []
    for chosen in rounds:
        held = with_added(held, chosen)
    everything = [pick for chosen in rounds for pick in chosen]
    sources = [pick.session for pick in everything]
    assert held == sorted(set(everything), key=lambda pick: (sources.index(pick.session), pick.seq))


@given(picks.map(lambda each: list(dict.fromkeys(each))), picks)
def test_adding_keeps_an_order_that_the_user_made(arranged, chosen):
    held = with_added(arranged, chosen)
    assert [pick for pick in held if pick in arranged] == arranged
    assert len(held) == len({*arranged, *chosen})


def test_a_deleted_source_is_left_out_by_name_and_stays_for_when_it_is_back(home, steward):
    gone, kept = home.add(prompts=["from the gone"]), home.add(prompts=["from the kept"])
    for source in (gone, kept):
        steward("basket", "take", source, 3, "--basket", "notes")
    steward("archive", gone)
    steward("delete", gone, "--yes")
    shown = steward.json("basket", "show", "notes")
    assert [[each["id"] for each in shown[key]] for key in ("messages", "left_out")] == [[kept], [gone]]

    assert f"Left out 1: {gone}" in steward("relocate", "--basket", "notes", "--into", kept).stderr
    assert (
        "no session has this id" in steward("relocate", "--basket", "notes", "--into", kept, status=1).stderr
    )
    steward("trash", "restore", gone)
    assert [each["text"] for each in steward.json("basket", "show", "notes")["messages"]] == ["from the gone"]
