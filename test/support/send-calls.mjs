// Sends the calls on standard input to the proxy of `reprise run`, and prints a line of JSON for each answer.
import { request } from 'node:http'
import { json, text } from 'node:stream/consumers'

const calls = await json(process.stdin)
if (process.argv.includes('--together')) await Promise.all(calls.map(send))
else for (const call of calls) await send(call)

async function send({ path, method = 'POST', headers, body }) {
  const response = await new Promise((resolve, reject) => {
    const options = { method, headers: { 'content-type': 'application/json', ...headers } }
    request(process.env.REPRISE_URL + path, options, resolve)
      .on('error', reject)
      .end(typeof body === 'string' ? body : JSON.stringify(body))
  })
  const { 'x-reprise': outcome, 'x-reprise-key': key } = response.headers
  console.log(JSON.stringify({ status: response.statusCode, outcome, key, text: await text(response) }))
}
