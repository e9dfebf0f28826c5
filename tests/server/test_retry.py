"""A client that gives up and asks again."""

from harness import CHAT, Server, chat, eventually


def test_tries_that_are_each_shorter_than_a_step_add_up_to_the_answer(model):
    body = chat("a question of some length, " * 8, logprobs=True, max_tokens=1)
    with Server(model) as server:
        expected = server.json(CHAT, body)

    # One pass over a layer's experts takes about a second, and no try waits for it.
    with Server(model, "--cache", "min", "--io-limit", "200K") as server:
        while server.metric("prefill_tokens_total") == 0:
            assert server.metric("disconnects_total") < 60
            with server.begin(body):
                eventually(lambda: server.metric("requests_running") or server.metric("prefill_tokens_total"))
            server.await_metric("requests_running", 0)
        eventually(lambda: server.metric("disconnects_total") > 1)  # a try is counted after its session is free
        assert server.json(CHAT, body)["choices"] == expected["choices"]
