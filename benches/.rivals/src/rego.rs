//! Both of regorus's engines. Each thread prepares its own once, and keeps it.

use std::cell::RefCell;

use anyhow::Result;
use regorus::languages::rego::compiler::Compiler;
use regorus::rvm::vm::RegoVM;
use regorus::{Engine, Value};

const ENTRY: &str = "data.system.main";

thread_local! {
    static INTERPRETER: RefCell<Option<Engine>> = const { RefCell::new(None) };
    static MACHINE: RefCell<Option<RegoVM>> = const { RefCell::new(None) };
}

pub fn interpret(review: &[u8]) -> Result<String> {
    let mut engine = INTERPRETER.take().map_or_else(interpreter, Ok)?;
    engine.set_input(input(review)?);
    let reply = engine.eval_rule(ENTRY.to_owned())?;
    INTERPRETER.set(Some(engine));
    Ok(serde_json::to_string(&reply)?)
}

pub fn execute(review: &[u8]) -> Result<String> {
    let mut machine = MACHINE.take().map_or_else(machine, Ok)?;
    machine.set_input(input(review)?);
    let reply = machine.execute_entry_point_by_index(0)?;
    MACHINE.set(Some(machine));
    Ok(serde_json::to_string(&reply)?)
}

fn input(review: &[u8]) -> Result<Value> {
    Value::from_json_str(str::from_utf8(review)?)
}

fn interpreter() -> Result<Engine> {
    let mut engine = Engine::new();
    engine.add_policy_from_file("rules.rego")?;
    Ok(engine)
}

fn machine() -> Result<RegoVM> {
    let policy = interpreter()?.compile_with_entrypoint(&ENTRY.into())?;
    let program = Compiler::compile_from_policy(&policy, &[ENTRY])?;
    let mut machine = RegoVM::new_with_policy(policy);
    machine.load_program(program);
    Ok(machine)
}
