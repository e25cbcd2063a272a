slug: count-words
metadata:
  name: Count words
  version: 1.0.0
  schemaVersion: 1
  description: One small task, to try a pool with.
variableRegistry:
  text:
    type: string
    description: The text whose words are counted.
    parameter: true
nodes:
  - id: start
    type: start
    connections: {default: count}
  - id: count
    type: agent-directive
    directive: |-
      Count the words of this text.
      Text: {{text}}
    completionCondition: The words are counted.
    inputSchema:
      type: object
      properties:
        words: {type: integer, description: How many there are.}
      required: [words]
    connections: {success: end}
  - id: end
    type: end
    finalOutput: [count]
