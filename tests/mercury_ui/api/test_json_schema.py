"""`response_format`, through the real client."""

import enum
import json
from datetime import date
from typing import Literal

import openai
import pytest
from pydantic import BaseModel, Field, create_model

from engine.uses.extract import EXTRACT
from engine.uses.extract.fields import format_form
from mercury_ui.uses.extract.json_schema import read_schema


class Team(enum.Enum):
    BILLING = "billing"
    TECHNICAL = "technical"


class Ticket(BaseModel):
    customer_name: str | None = Field(description="Who wrote it")
    amount: float | None
    fax_number: str | None
    wants_refund: bool
    sentiment: Literal["positive", "negative"] | None
    team: Team


TICKET = "You charged me $49.50 twice, which is awful. Please refund one payment. Dana Wolfe"


@pytest.fixture
def parse(client, host, tiny_extract, monkeypatch):
    def ask(schema, document=TICKET, model=tiny_extract):
        monkeypatch.setitem(host.models, EXTRACT, model)
        messages = [
            {"role": "system", "content": "Extract."},
            {"role": "user", "content": document},
        ]
        request = {"model": model.identity.name, "messages": messages, "response_format": schema}
        return client.chat.completions.parse(**request).choices[0].message

    return ask


def test_a_pydantic_class_is_a_form(parse):
    schema = read_schema(
        {"type": "json_schema", "json_schema": {"schema": Ticket.model_json_schema()}}
    )
    assert format_form(schema.form) == (
        "customer_name, amount: number, fax_number, wants_refund*: boolean, "
        "sentiment: positive|negative, team*: billing|technical"
    )
    assert isinstance(parse(Ticket).parsed, Ticket)


def test_a_required_field_that_the_document_lacks_is_a_refusal_and_never_made_up(parse):
    message = parse(create_model("Order", quantity=(int, ...)), "no figures here")
    assert (message.parsed, message.content) == (None, None)
    assert "does not give quantity" in message.refusal


@pytest.mark.parametrize(
    ("kind", "place"),
    [
        (list[str], "properties.x"),
        (Ticket, "properties.x"),
        (date, "properties.x.format"),
        (Literal[1, 2], "properties.x"),
        (int | str, "properties.x"),
    ],
)
def test_what_it_cannot_honour_is_refused_by_name(parse, kind, place):
    with pytest.raises(openai.BadRequestError) as refusal:
        parse(create_model("Form", x=(kind, ...)))
    assert refusal.value.param == f"response_format.json_schema.schema.{place}"


def test_another_models_refusal_points_here(client):
    with pytest.raises(openai.BadRequestError, match="builtin-extract"):
        client.chat.completions.parse(
            model="", messages=[{"role": "user", "content": "Hi"}], response_format=Ticket
        )


def test_a_stream_sends_the_json_once_and_a_diffusing_one_each_guess(
    client, host, tiny_extract, monkeypatch
):
    monkeypatch.setitem(host.models, EXTRACT, tiny_extract)

    def pieces(**ours):
        chunks = client.chat.completions.create(
            model=tiny_extract.identity.name,
            messages=[{"role": "user", "content": TICKET}],
            stream=True,
            extra_body={"fields": "a, b", "sampler": "confidence", "diffusion_steps": 2, **ours},
        )
        return [text for chunk in chunks if (text := chunk.choices[0].delta.content)]

    (whole,), canvases = pieces(), pieces(diffusing=True)
    assert (len(canvases), canvases[-1]) == (2, whole)
    assert list(json.loads(canvases[0])) == ["a", "b"]


def test_real_parse_gives_the_right_object(parse, builtin_extract):
    assert parse(Ticket, model=builtin_extract).parsed == Ticket(
        customer_name="Dana Wolfe",
        amount=49.5,
        fax_number=None,
        wants_refund=True,
        sentiment="negative",
        team=Team.BILLING,
    )
