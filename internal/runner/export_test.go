package runner

var ServerCommand = (*Runner).serverCommand

var WorkerPorts, DialWorker = (*Runner).workerPorts, (*Runner).dialWorker

func EndMachine(r *Runner, worker string) { r.jobs.EndMachines(worker)() }
