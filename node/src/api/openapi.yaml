openapi: 3.1.0
info:
  title: Brine's HTTP API
  version: '1'
  description: The interface of salt-api, from any master. Bodies are JSON, YAML or forms, and answers JSON or YAML.
servers: [{url: .}]
security: [{token: []}, {cookie: []}]
paths:
  /:
    get:
      summary: List the clients
      security: []
      responses: &answer
        '200': {$ref: '#/components/responses/Answer'}
        default: &failure {$ref: '#/components/responses/Failure'}
    post:
      summary: Run commands in turn
      requestBody: &commands {$ref: '#/components/requestBodies/Commands'}
      responses: *answer
  /run:
    post:
      summary: Run commands, each with its own `token`, or `eauth`, `username` and `password`
      security: []
      requestBody: *commands
      responses: *answer
  /login:
    get:
      summary: Be asked to log in
      security: []
      responses: *answer
    post:
      summary: Get a token, which works on every master
      security: []
      requestBody: &credentials {$ref: '#/components/requestBodies/Credentials'}
      responses:
        '200':
          description: The login. Its token is also in the header `X-Auth-Token` and the cookie `session_id`.
          content:
            application/json:
              schema:
                type: object
                properties:
                  return: {type: array, items: {$ref: '#/components/schemas/Login'}}
        default: *failure
  /token:
    post:
      summary: Get a token, and no cookie
      security: []
      requestBody: *credentials
      responses:
        '200':
          description: The logins, with `name` in place of `user` and no `perms`
          content:
            application/json:
              schema: {type: array, items: {$ref: '#/components/schemas/Login'}}
        default: *failure
  /logout:
    post:
      summary: End the login, on every master
      responses: *answer
  /minions:
    get:
      summary: Ask every agent for its grains
      responses: *answer
    post:
      summary: Start jobs, as the client `local_async` does
      requestBody: *commands
      responses:
        '202': {$ref: '#/components/responses/Answer'}
        default: *failure
  /minions/{target}:
    get:
      summary: Ask the agents that match a glob for their grains
      parameters: [{name: target, in: path, required: true, schema: {type: string}}]
      responses: *answer
  /jobs:
    get:
      summary: List the job cache
      responses: *answer
  /jobs/{jid}:
    get:
      summary: Show a job under `info`, and its returns under `return`
      parameters: [{name: jid, in: path, required: true, schema: {type: string, pattern: '^\d{20}$'}}]
      responses: *answer
  /keys:
    get:
      summary: List the ids of all keys, by state
      responses: *answer
    post:
      summary: Make a key that is accepted already
      security: []
      requestBody:
        required: true
        content:
          application/json: &new_key
            schema:
              allOf: [{$ref: '#/components/schemas/Credentials'}]
              required: [mid]
              properties:
                mid: {type: string, description: The agent's id}
                force: {type: boolean, description: Replace the key that the id has}
          application/x-www-form-urlencoded: *new_key
      responses:
        '200':
          description: An archive of `minion.pub` and `minion.pem`
          content: {application/x-tar: {}}
        default: *failure
  /keys/{id}:
    get:
      summary: Show the fingerprints of the keys that match a glob
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      responses: *answer
  /hook:
    post:
      summary: Fire the event `salt/netapi/hook`, with `body`, `post` and `headers`
      requestBody: &anything
        content: {application/json: {}, application/x-yaml: {}, application/x-www-form-urlencoded: {}, text/plain: {}}
      responses: *answer
  /hook/{tag}:
    post:
      summary: Fire the event `salt/netapi/hook/TAG`
      parameters: [{name: tag, in: path, required: true, description: It may have slashes, schema: {type: string}}]
      requestBody: *anything
      responses: *answer
  /events:
    get:
      summary: Follow the events that the user may see
      parameters:
        - name: Last-Event-ID
          in: header
          description: Go on after this event, on any master. 0 starts with the oldest that is kept.
          schema: {type: integer, minimum: 0}
      responses:
        '200':
          description: Server-sent events, whose data is JSON with `tag` and `data`
          content: {text/event-stream: {}}
        default: *failure
  /openapi.json:
    get:
      summary: Get this description
      security: []
      responses: *answer
components:
  securitySchemes:
    token: {type: apiKey, in: header, name: X-Auth-Token}
    cookie: {type: apiKey, in: cookie, name: session_id}
  requestBodies:
    Commands:
      required: true
      content:
        application/json: &some_commands
          schema:
            oneOf:
              - &command {$ref: '#/components/schemas/Command'}
              - {type: array, items: *command}
        application/x-yaml: *some_commands
        application/x-www-form-urlencoded: {schema: *command}
    Credentials:
      required: true
      content:
        application/json: &some_credentials {schema: {$ref: '#/components/schemas/Credentials'}}
        application/x-yaml: *some_credentials
        application/x-www-form-urlencoded: *some_credentials
  responses:
    Answer:
      description: For commands, `return` lists their results in order.
      content:
        application/json: &object {schema: {type: object, properties: {return: {}}}}
        application/x-yaml: *object
    Failure:
      description: >-
        400 for a wrong request, 401 without a login or the right, 403 for another origin or address,
        429 after too many failed logins, 503 without a quorum, 504 for a runner past its timeout.
      content:
        application/json:
          schema:
            type: object
            required: [status, return]
            properties:
              status: {type: integer}
              return: {type: string, description: The reason}
  schemas:
    Credentials:
      type: object
      required: [eauth, username, password]
      properties:
        eauth: {enum: [file, ldap, pam, sharedsecret]}
        username: {type: string}
        password: {type: string, format: password}
        token_expire: {type: integer, minimum: 0, description: 'Seconds, under `token_expire_user_override`'}
    Login:
      type: object
      properties:
        token: {type: string}
        user: {type: string}
        eauth: {type: string}
        start: {type: number, description: Seconds since 1970}
        expire: {type: number, description: Seconds since 1970}
        perms: {type: [array, object], description: The user's rules}
    Command:
      type: object
      description: For a runner or a wheel function, any other field is a named argument.
      required: [fun]
      properties:
        client: {enum: [local, local_async, local_batch, local_subset, runner, runner_async, wheel, wheel_async]}
        fun: {type: string, examples: [test.ping]}
        arg: {type: array, items: {}}
        kwarg: {type: object}
        tgt: {type: [string, array], items: {type: string}}
        tgt_type:
          enum: [glob, pcre, list, grain, grain_pcre, pillar, pillar_pcre, pillar_exact, ipcidr, nodegroup, compound]
          default: glob
        delimiter: {type: string, default: ':'}
        sites: {type: array, items: {type: string}, description: Globs for the sites to look in}
        timeout: {type: number, minimum: 0, description: 'Seconds to wait for agents to start, or for a runner to end'}
        gather_job_timeout: {type: number, minimum: 0}
        full_return: {type: boolean}
        metadata: {description: Kept with the job}
        subset: {type: integer, minimum: 1, default: 3}
        batch: {type: [integer, string], default: 10%}
        batch_wait: {type: number, minimum: 0}
        failhard: {type: boolean, description: Start no batch after a failure}
