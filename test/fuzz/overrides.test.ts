import fc from 'fast-check'
import { beforeAll, expect, test } from 'vitest'
import { UsageError } from '../../src/errors.ts'
import { parseOverride } from '../../src/mas/override-syntax.ts'
import { cacheStep, faultStep, merge, pipeline, project } from '../mas/support.ts'
import { byteEdits, cases, edited, outcomeOf, TIMEOUT, valueEdits, withValues } from './support.ts'

const OVERRIDES = [
  'infra:spec.interceptors[0].params.allow_write=true',
  'infra:spec.interceptors[middleware="llm-cache"].params["allow_write"]=on',
  '.infra.spec.pipeline[*].for=[llm]',
  'infra:spec.interceptors[1].params.status_codes={"$op": {"add": [429], "remove": [500]}}',
  'infra:spec.interceptors[middleware=llm_cache]={params: {path: c.json}}',
  "infra:spec.models.mappings['a.b=]:c']=big",
  'workspace:infra_refs=[s.yaml]',
]
const STEPS = pipeline(cacheStep({ allow_write: false }), faultStep({ status_codes: [500, 502] }))

let root: string
beforeAll(() => {
  root = project({ 's.yaml': STEPS })
})

async function expectAppliedOrExplained(override: string) {
  const { error } = await outcomeOf(() => merge(root, { infraRef: ['s.yaml'], override: [override] }))
  if (error && !(error instanceof UsageError)) throw new Error(`${override}: ${error.stack}`)
  expect(Object.keys(Object.prototype)).toEqual([])
}

test('a mistyped override applies, or is a usage error', TIMEOUT, async () => {
  const edits = byteEdits(
    '=',
    '*',
    "'",
    '&a ',
    '*a',
    '!!set ',
    '<<: ',
    '? ',
    '$op',
    '.__proto__',
    '.constructor',
  )
  const property = fc.asyncProperty(fc.constantFrom(...OVERRIDES), edits, (override, changes) =>
    expectAppliedOrExplained(edited(override, changes).toString()),
  )
  await fc.assert(property, cases(400))
})

test('so does any path with any value', TIMEOUT, async () => {
  const names =
    'interceptors pipeline params middleware for models mappings proxy __proto__ constructor length'
  const selector = fc.constantFrom(
    '',
    '',
    '',
    '[0]',
    '[9]',
    '[*]',
    '["__proto__"]',
    '[layer=llm_cache]',
    '[layer={}]',
  )
  const path = fc.array(fc.tuple(fc.constantFrom(...names.split(' ')), selector), { maxLength: 3 })
  const whole = fc.constantFrom(cacheStep(), [faultStep({ rate: 1 })], { $op: { add: ['x'], clear: true } })
  const property = fc.asyncProperty(path, whole, valueEdits, (moves, given, changes) => {
    const value = JSON.stringify(withValues([given], changes)[0] ?? null)
    return expectAppliedOrExplained(
      `infra:${['spec', ...moves.map((move) => move.join(''))].join('.')}=${value}`,
    )
  })
  await fc.assert(property, cases(300))
})

test('a quoted key and a JSON value are read as they were written', TIMEOUT, () => {
  const key = fc.string().filter((text) => !text.includes('"'))
  const scalar = fc.oneof(fc.string(), fc.integer(), fc.constantFrom(true, false, null, 0.25, '東京\n🙂'))
  const value = fc.oneof(scalar, fc.array(scalar), fc.dictionary(fc.stringMatching(/^\w+$/), scalar))
  const property = fc.property(key, value, (name, given) => {
    expect(parseOverride(`infra:spec["${name}"]=${JSON.stringify(given)}`)).toMatchObject({
      moves: [{ key: 'spec' }, { key: name }],
      value: given,
    })
  })
  fc.assert(property, cases(300))
})
