import "./fleet.css";
