version: "2"
linters:
  default: standard
  enable: [misspell, unconvert, errorlint, revive]
  settings:
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
