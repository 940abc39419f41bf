// A tool that the user asked to have recorded. The request is `{ tool, arguments }`, the answer `{ value }`.
import { objectOf } from './loose.ts'
import { commonErrorBody, type Protocol } from './protocol.ts'

export const toolProtocol: Protocol = {
  name: 'tool',
  // No HTTP request speaks it.
  matches: () => false,
  request: { shape: {} },
  repeats: 'draw',
  judge: () => ({}),
  pieces(data, take) {
    const { value } = objectOf(data)
    take('value', 'text', typeof value === 'string' ? value : JSON.stringify(value))
  },
  errorBody: commonErrorBody,
}
