// Opens a run on `reprise serve`. Any language can do the same with two HTTP requests.
import OpenAI from 'openai'

const server = process.env.REPRISE_URL ?? 'http://127.0.0.1:7411'
const options = { name: 'two colours', workspace: process.cwd() }
const run = await (
  await fetch(`${server}/_reprise/runs`, { method: 'POST', body: JSON.stringify(options) })
).json()

const openai = new OpenAI({ baseURL: `${run.url}/openai/v1`, apiKey: process.env.OPENAI_API_KEY ?? 'none' })
// Inside a run, each identical request has an answer of its own.
for (let i = 0; i < 2; i++) {
  const { choices } = await openai.chat.completions.create({
    model: 'gpt-4o-mini',
    messages: [{ role: 'user', content: 'Pick a colour.' }],
  })
  console.log(choices[0].message.content)
}

const report = await (await fetch(run.url, { method: 'DELETE' })).json()
process.stderr.write(report.text)
