import base64
import os
from pathlib import Path

import pytest
from harness import CHAT, Server

IMAGES = Path(__file__).parents[1] / "data" / "images"
CONFORMANCE = os.environ.get("WASTE_CONFORMANCE_DIR")


def about(file):
    url = "data:image/jpeg;base64," + base64.b64encode(file).decode()
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "What is it?"}]
    return {"messages": [{"role": "user", "content": content}], "max_tokens": 1, "logprobs": True, "top_logprobs": 3}


@pytest.mark.skipif(not CONFORMANCE, reason="WASTE_CONFORMANCE_DIR is not set")
def test_an_image_decides_the_answer_and_a_broken_one_is_refused():
    first, second = (IMAGES / "exif-2.jpg").read_bytes(), (IMAGES / "exif-3.jpg").read_bytes()
    with Server(Path(CONFORMANCE, "forward", "k3", "model.waste"), "--vision") as server:
        logprobs = [server.json(CHAT, about(file))["choices"][0]["logprobs"] for file in (first, second, first)]
        assert logprobs[0] == logprobs[2]
        assert logprobs[0] != logprobs[1]
        assert server.call(CHAT, about(first[:20])).status == 400
