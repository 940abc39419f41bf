// An answer is a content type and the pieces in which the provider writes it.
export const json = (value, indent) => ({
  type: 'application/json',
  chunks: [JSON.stringify(value, undefined, indent)],
})

export const dataEvents = (events, ...tail) => ({
  type: 'text/event-stream',
  chunks: [...events.map((event) => JSON.stringify(event)), ...tail].map((data) => `data: ${data}\n\n`),
})

export const namedEvents = (events) => ({
  type: 'text/event-stream',
  chunks: events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`),
})

export const jsonLines = (events) => ({
  type: 'application/x-ndjson',
  chunks: events.map((event) => `${JSON.stringify(event)}\n`),
})

export const dataUrl = (image) => `data:image/png;base64,${image}`

/** A vector's numbers, to the digits that 32 bits hold. */
export const floatsOf = (bytes) =>
  Array.from({ length: bytes.length / 4 }, (_, i) => Number(bytes.readFloatLE(i * 4).toPrecision(8)))

/** The values in a JSON body or an event stream. */
export function parseEvents(body) {
  const texts = body.startsWith('{') ? [body] : (body.match(/(?<=^data: )\{.*/gm) ?? [])
  return texts.map((text) => JSON.parse(text))
}

export const joined = (items, field) => items.map((item) => item[field] ?? '').join('')
