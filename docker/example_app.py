"""Another application on the Compose network. It needs an address and HTTP, and nothing of mckgc."""

import json
import os
from urllib.parse import urlencode
from urllib.request import Request, urlopen


def call(path, body=None):
    headers = {"Content-Type": "application/json"}
    if key := os.environ.get("API_KEY"):
        headers["Authorization"] = f"Bearer {key}"
    request = Request(os.environ["API_URL"] + path, body and json.dumps(body).encode(), headers)
    with urlopen(request, timeout=30) as response:
        return json.load(response)


# Any graph will do: take its first entity that has a fact, and ask for more facts of that kind.
for entity in call("/entities?k=100")["entities"]:
    if links := call("/neighbors?" + urlencode({"id": entity["id"], "by": "graph", "k": 1}))["neighbors"]:
        link = links[0]
        given, wanted = ("head", "tail") if link["direction"] == "out" else ("tail", "head")
        answer = call(f"/predict/{wanted}", {given: entity["id"], "relation": link["relation"], "k": 3})
        print(f"{given} {entity['label']}, relation {link['relation_label']}; the likeliest missing {wanted}s:")
        for prediction in answer["predictions"]:
            print(f"  {prediction['probability']:.2f}  {prediction['label']}")
        break
