import shutil

from answers import about
from servers import running_server, wait_for


def test_a_bundle_copied_in_file_by_file_loads_once_whole_and_the_old_one_serves_until_then(
    bundle, other_bundle, predictor, tmp_path
):
    served = shutil.copytree(bundle, tmp_path / "served")
    *first, last = sorted(other_bundle.iterdir(), key=lambda file: file.name == "entities.safetensors")
    with running_server(served, watch=True) as server:
        for file in first:
            shutil.copyfile(file, served / file.name)
        (served / last.name).write_bytes(last.read_bytes()[:100])
        wait_for(lambda: server.logged("Reload refused"))
        answer = server.http.post("/predict/tail", json={"head": "person1", "relation": "knows"})
        assert answer.json() == about(predictor.predict_tail("person1", "knows"))
        shutil.copyfile(last, served / last.name)
        wait_for(lambda: server.http.get("/ready").json()["model"] != predictor.version, 30)
        assert server.metric("mckgc_model_loads_total", outcome="ok") == 2
