import { tempDir } from '../support/index.ts'
import { storeContract } from './contract.ts'

storeContract(tempDir)
