"""Why was I (not) woken?"""

from wakeline.model.times import iso, parse_time
from wakeline.operations.context import Call, Json
from wakeline.operations.incidents import show_incident
from wakeline.operations.triggers import readable_trigger
from wakeline.triggers.explain import Inquiry


async def why(call: Call, trigger: str, entity: str, at: str | None = None) -> Json:
    parts, catalog = call.parts, call.catalog
    found, upto = readable_trigger(call, trigger), parts.writer.head
    moment = parse_time(at, "at") if at else parts.writer.now()

    def inquire() -> Json:
        stores = parts.events, parts.control
        inquiry = Inquiry(found, entity, moment, catalog, stores, upto, project=call.caller.project)
        reason, last = inquiry.reason(), inquiry.delivery()
        return {
            "trigger": trigger,
            "entity": inquiry.key,
            "at": iso(moment),
            "answer": reason.answer,
            "text": reason.text,
            "facts": reason.facts,
            "incident": inquiry.incident and show_incident(inquiry.incident),
            "last_firing": last and {"answer": last.answer, "text": last.text, **last.facts},
        }

    return await parts.readers.run(inquire)
