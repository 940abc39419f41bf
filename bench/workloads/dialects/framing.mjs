// An answer is a content type and the pieces in which the provider writes it.
export const json = (value) => ({ type: 'application/json', chunks: [JSON.stringify(value)] })

export const dataEvents = (events, ...tail) => ({
  type: 'text/event-stream',
  chunks: [...events.map((event) => JSON.stringify(event)), ...tail].map((data) => `data: ${data}\n\n`),
})
