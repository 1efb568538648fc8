package runner

var ServerCommand = (*Runner).serverCommand
