import pytest


def about(answer):
    """Compares equal to JSON that differs from `answer` only by rounding."""
    if hasattr(answer, "model_dump"):
        return about(answer.model_dump(exclude_unset=True))
    if isinstance(answer, dict):
        return {name: about(value) for name, value in answer.items()}
    if isinstance(answer, list):
        return [about(value) for value in answer]
    return pytest.approx(answer, abs=1e-3) if isinstance(answer, float) else answer


def refusal(response):
    """The status and code of a response that must have the one error shape."""
    assert response.headers["content-type"] == "application/json"
    body = response.json()
    assert list(body) == ["error"]
    assert list(body["error"]) == ["code", "message"]
    assert body["error"]["message"]
    return response.status_code, body["error"]["code"]
