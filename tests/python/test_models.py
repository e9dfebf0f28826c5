import json
import os
import pickle
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import waste_pipe
from waste_pipe import Model


def test_the_command_is_the_packages_release_and_keeps_its_exit_codes(command, program):
    assert command("version").split()[1] == waste_pipe.__version__
    assert subprocess.run([program, "nonsense"], capture_output=True).returncode == 2


def test_a_plan_is_the_commands_and_the_one_that_is_opened(noise, command):
    flags = "--budget 0.25G --ctx 512 --kv f16 --batch 8 --cache 1M --snapshots on --no-estimate --json"
    expected = json.loads(command("plan", noise, *flags.split()))
    options = {"budget": "0.25G", "context": 512, "kv": "f16", "batch": 8, "cache": "1 MiB"}
    plan = waste_pipe.plan(noise, **options)
    assert (plan.budget_bytes, plan.context, plan.batch) == (2**28, 512, 8)
    for key in ("floor_bytes", "state_bytes", "snapshot_bytes", "expert_cache_bytes", "token_expert_bytes"):
        assert getattr(plan, key) == expected[key]
    assert waste_pipe.plan(noise, host_memory="10M", **options).floor_bytes >= plan.floor_bytes + 10 * 2**20
    told = []
    with Model(noise, on_progress=lambda *figures: told.append(figures), **options) as model:
        assert model.plan == plan
        assert model.info == waste_pipe.describe(noise)
        assert model.info.params_total == json.loads(command("info", noise, "--json"))["params_total"]
    assert told[-1][0] == told[-1][1] > 0


def test_pipeline_settings_show_in_the_statistics_and_change_no_token(model, noise, tmp_path):
    expected = model.generate("abc", max_tokens=12, ignore_end_token=True).result().text
    depths = dict.fromkeys(("io_depth", "io_threads", "fetch_queue", "ready_queue", "merge_queue"), 1)
    options = {"cache": 0, "io": "threads", "direct_io": False, "prefetch_distance": 0, "draft": 0, "threads": 1}
    with Model(noise, batch=1, trace_file=tmp_path / "trace.json", **depths, **options) as narrow:
        assert narrow.generate("abc", max_tokens=12, ignore_end_token=True).result().text == expected
        stats = narrow.stats()
    assert (stats.io_backend, stats.direct_io, stats.threads) == ("threads", False, 1)
    assert (stats.prefill_tokens, stats.tokens, stats.experts_prefetched) == (3, 12, 0)
    assert stats.experts_missed > 0 and stats.bytes_read > 0 and stats.decode_tok_per_s > 0
    assert list(stats.stages) == ["predict", "fetch", "decode", "matvec", "merge"]
    assert stats.stages["merge"].peak_queue == 1
    assert json.loads((tmp_path / "trace.json").read_text())


def test_a_warm_start_is_remembered_only_when_asked_for(noise, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for warm_start in (None, True):
        with Model(noise, warm_start=warm_start) as model:
            model.generate("abc", max_tokens=8).result()
        assert any(tmp_path.glob("waste-pipe/warm/*")) == bool(warm_start)


def test_notes_go_to_the_log(command, tmp_path, caplog):
    config = json.loads((Path(__file__).parents[1] / "server" / "tiny-config.json").read_text())
    config.get("text_config", config)["max_position_embeddings"] = 333
    (tmp_path / "config.json").write_text(json.dumps(config))
    command("synth", tmp_path / "config.json", tmp_path / "short.waste")
    with Model(tmp_path / "short.waste", context=334):
        assert "333" in caplog.text


def test_each_failure_to_open_has_its_kind(noise, tmp_path):
    with pytest.raises(waste_pipe.OutOfMemoryError, match="floor"):
        Model(noise, budget="1M")
    with pytest.raises(OSError, match="absent.waste"):
        Model(tmp_path / "absent.waste")
    for options in ({"budget": "lots"}, {"budget": -1}, {"io": "fast"}, {"io_depth": 0}, {"sessions": 0}):
        with pytest.raises(ValueError):
            Model(noise, **options)
    shutil.copytree(noise, tmp_path / "cut.waste")
    (tmp_path / "cut.waste" / "trunk.bin").write_bytes(b"cut")
    with pytest.raises(waste_pipe.BadFileError, match="trunk.bin"):
        Model(tmp_path / "cut.waste")


@pytest.mark.parametrize("bad", ["", "a\0b", "\ud800", b"a", 5])
def test_a_bad_name_or_path_is_refused_with_its_keyword(hub, noise, bad):
    for field, use in [
        ("model", Model),
        ("model", waste_pipe.describe),
        ("name", waste_pipe.pull),
        ("name", waste_pipe.remove),
        ("store", lambda store: waste_pipe.list_models(store=store)),
        ("state_dir", lambda folder: waste_pipe.plan(noise, state_dir=folder)),
    ]:
        with pytest.raises(waste_pipe.InvalidArgumentError) as refused:
            use(bad)
        assert refused.value.field == field


def test_options_of_the_wrong_kind_start_no_download(hub):
    for use, options in [
        (Model, {"download": "no"}),
        (Model, {"download": True, "budget": "9" * 400}),
        (Model, {"download": True, "on_progress": True}),
        (waste_pipe.pull, {"force": "no"}),
        (waste_pipe.pull, {"trunk_bits": True}),
    ]:
        with pytest.raises(waste_pipe.InvalidArgumentError) as refused:
            use("hf:owner/weather", **options)
        assert refused.value.field == list(options)[-1]
    assert not hub


def test_files_stay_where_they_were_named_when_the_directory_changes(noise, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    with Model(noise, threads=1, trace_file="my trace.json", state_dir="état") as model:
        monkeypatch.chdir(noise)
        model.chat("a" * 300, max_tokens=1).result()
    assert (tmp_path / "my trace.json").exists() and any((tmp_path / "état").glob("*.waste-snapshot"))
    assert "cannot write" not in caplog.text


def test_a_model_is_not_pickled(model):
    with pytest.raises(TypeError, match="pass its path"):
        pickle.dumps(model)


@pytest.fixture
def hub(checkpoint, monkeypatch):
    """Offers the checkpoint as any repository on loopback. The fixture is the list of requests."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            file = checkpoint / self.path.rpartition("/")[2]
            body = file.read_bytes() if file.is_file() else b""
            if wanted := self.headers["Range"]:
                first, last = map(int, wanted.removeprefix("bytes=").split("-"))
                self.send_response(206)
                self.send_header("Content-Range", f"bytes {first}-{last}/{len(body)}")
                body = body[first : last + 1]
            else:
                self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        yield requests
        server.shutdown()


def test_a_model_is_downloaded_only_when_asked_and_only_once(hub, script, command, tmp_path, capsys):
    store = tmp_path / "my störe"
    with pytest.raises(waste_pipe.StoreError, match="not in the store"):
        Model("hf:owner/weather", store=store)
    assert not hub

    with Model("hf:owner/weather", store=store, download=True) as model:
        assert model.chat("Weather?", think=True).result().reasoning == script["THOUGHT"]
    assert "pulling hf:owner/weather" in capsys.readouterr().err
    hub.clear()
    [stored] = waste_pipe.list_models(store=store)
    assert (stored.path, stored.source, stored.ready) == (model.path, "hf:owner/weather", True)
    assert waste_pipe.pull("hf:owner/weather", store=store, threads=1) == stored
    assert Model("weather", store=store, download=True).path == stored.path
    assert command("path", "weather", "--store", store) == f"{stored.path}{os.linesep}"
    assert not hub

    waste_pipe.remove(stored.name, store=store)
    assert not waste_pipe.list_models(store=store)


def test_a_name_is_found_in_the_store_of_the_settings_and_is_never_an_option(hub, noise, tmp_path, monkeypatch):
    shutil.copytree(noise, tmp_path / "models" / "mine.waste")
    (tmp_path / "settings.toml").write_text('store = "models"\nbudget = "1M"\n')
    monkeypatch.setenv("WASTE_SETTINGS", str(tmp_path / "settings.toml"))
    assert Model("mine").path.samefile(tmp_path / "models" / "mine.waste")
    with pytest.raises(waste_pipe.StoreError, match="did you mean mine"):
        Model("mien")
    with pytest.raises(waste_pipe.StoreError, match="no file or model is called --help"):
        Model("--help")
